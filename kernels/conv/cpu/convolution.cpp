#include <whorl/kernels/conv/cpu/convolution.h>
#include <whorl/kernels/cpu/parallel.h>

namespace whorl::kernels::implicit_gemm {

Convolution::Convolution(const Plan& plan)
    : plan_(plan),
      weights_(plan),
      space_(plan),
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
      space_.fill_patch(input, brick, index > bricks.first, memory, worker);
      convolve({.windows = windows, .strips = all_strips, .weights = packed, .memory = memory}, 0, {},
               memory + space_.patch(), memory + space_.brick());
      space_.deliver(brick, memory, result, share);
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

}  // namespace whorl::kernels::implicit_gemm
