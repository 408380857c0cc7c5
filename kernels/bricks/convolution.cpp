#include <whorl/kernels/bricks/convolution.h>
#include <whorl/kernels/cpu/parallel.h>

#include <cstring>

namespace whorl::kernels::bricks {
namespace {

/// Joins pieces that lie `step` apart. Whole cache lines are copied, into the slack at the end.
void join(const float* pieces, Index step, Index count, Index length, float* row) {
  constexpr Index line = 16;
  for (Index piece = 0; piece < count; ++piece, pieces += step, row += length) {
    for (Index i = 0; i < length; i += line) std::memcpy(row + i, pieces + i, line * sizeof(float));
  }
}

}  // namespace

Convolution::Convolution(const Plan& plan)
    : plan_(plan),
      weights_(plan),
      space_(plan),
      row_(space_.reserve(plan.brick()[2] * plan.gather.cells()[2] * plan.gather.result.c)),
      packed_(round_up(std::max(cpu::max_workers() * space_.size(), weights_.spare_size()), 16)) {}

Index Convolution::scratch_floats() const { return packed_ + weights_.size(); }

void Convolution::run(const cpu::Source& input, const float* w, cpu::Sink& result, float* scratch) const {
  float* const packed = scratch + packed_;
  cpu::parallel_ranges(plan_.strips(), weights_.strip_size(), [&](Range strips, int worker) {
    for (Index strip = strips.first; strip < strips.end(); ++strip)
      weights_.pack(strip, w, packed, scratch + worker * weights_.strip_size());
  });

  const std::vector<Index> windows = window_starts(plan_);
  const std::vector<Strip> all_strips = strips();
  const cpu::Shares shares{.items = plan_.bricks(),
                           .workers = cpu::workers_for(plan_.bricks(), volume(plan_.tiles) * weights_.size())};
  shares.deal([&](Range bricks, int share, int worker) {
    float* const memory = scratch + worker * space_.size();
    for (Index index = bricks.first; index < bricks.end(); ++index) {
      const Brick brick = brick_at(plan_, index);
      space_.fill_patch(input, brick, memory, worker);
      convolve({.windows = windows, .strips = all_strips, .weights = packed, .memory = memory}, 0, {},
               memory + space_.patch(), memory + space_.brick());
      deliver(brick, memory, result, share);
    }
  });
  result.close();
}

// Channels-last makes each row of a window one run.
std::vector<Convolution::Strip> Convolution::strips() const {
  const Blocks leaf = plan_.blocks(3);
  const Shape window = Shape::of(1, leaf.taps, leaf.input.c * plan_.panel.columns);
  std::vector<Strip> strips(plan_.strips());
  for (Index index = 0; index < plan_.strips(); ++index) {
    const auto [deep, high, wide] = plan_.taps_of(index);
    strips[index].length = wide.count * leaf.input.c;
    for (Index z = deep.first; z < deep.end(); ++z) {
      for (Index y = high.first; y < high.end(); ++y) {
        strips[index].runs.push_back(
            {.a = leaf.input.offset(0, z, y, wide.first), .b = window.offset(0, z, y, wide.first)});
      }
    }
  }
  return strips;
}

void Convolution::convolve(const Worker& worker, int axis, Extent point, const float* input, float* output) const {
  while (axis < 3 && plan_.schemes[axis] == nullptr) ++axis;
  if (axis == 3) {
    multiply(worker, point, input, output);
    return;
  }
  const Scheme& scheme = *plan_.schemes[axis];
  const Workspace::Split& split = space_.split(axis);
  float* const inputs = worker.memory + split.inputs;
  float* const outputs = worker.memory + split.outputs;
  scheme.split_input(split.input, input, inputs);
  for (Index i = 0; i < scheme.points(); ++i) {
    point[axis] = i;
    convolve(worker, axis + 1, point, inputs + i * split.input.slab_step, outputs + i * split.output.slab_step);
  }
  scheme.merge_output(split.output, outputs, output);
}

// The last strip goes first, because its spare columns fall on the next output's first ones.
void Convolution::multiply(const Worker& worker, const Extent& point, const float* input, float* output) const {
  const cpu::Panel& panel = plan_.panel;
  cpu::Walk walk{.rows = worker.windows, .b_step = panel.columns, .c_step = plan_.gather.columns()};
  for (Index strip = std::ssize(worker.strips) - 1; strip >= 0; --strip) {
    walk.runs = worker.strips[strip].runs;
    walk.length = worker.strips[strip].length;
    panel.multiply(walk, input, worker.weights + weights_.offset(strip, point), output + strip * panel.columns);
  }
}

void Convolution::deliver(const Brick& brick, float* memory, cpu::Sink& result, int share) const {
  const Gather& gather = plan_.gather;
  const Shape outputs = plan_.blocks(0).output;
  const Extent corner =
      each_axis([&](int axis) { return gather.first_result[axis] + brick.first[axis] * gather.cells()[axis]; });
  const auto [deep, high, wide] = each_axis([&](int axis) {
    const Index first = std::max<Index>(0, -corner[axis]);
    const Index end =
        std::min(outputs.space()[axis] * gather.cells()[axis], gather.result.space()[axis] - corner[axis]);
    return Range{.first = first, .count = end - first};
  });
  const Index piece = gather.phases[2] * gather.result.c;
  const Index row_phases = gather.phases[0] * gather.phases[1];

  for (Index z = deep.first; z < deep.end(); ++z) {
    for (Index y = high.first; y < high.end(); ++y) {
      float* values = memory + space_.brick() + outputs.offset(0, z / gather.phases[0], y / gather.phases[1], 0);
      if (row_phases > 1) {
        const Index phase = z % gather.phases[0] * gather.phases[1] + y % gather.phases[1];
        join(values + phase * piece, row_phases * piece, outputs.w * gather.abreast, piece, memory + row_);
        values = memory + row_;
      }
      result.write({.sample = brick.sample,
                    .z = corner[0] + z,
                    .y = corner[1] + y,
                    .cells = {corner[2] + wide.first, wide.count}},
                   values + wide.first * gather.result.c, share);
    }
  }
}

}  // namespace whorl::kernels::bricks
