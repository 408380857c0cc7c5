#include <whorl/kernels/conv/cpu/weight_gradient.h>

namespace whorl::kernels::implicit_gemm {

// Each round has more sums to clear and add up, which must stay small beside the work, and beside memory.
cpu::Shares shares_with_sums(Index items, Index outputs_each, Index sums) {
  constexpr Index outputs_a_share = 512;
  constexpr Index floats_a_worker = Index{1} << 20;
  constexpr Index floats_in_all = Index{1} << 25;
  const auto workers =
      static_cast<int>(std::clamp<Index>(floats_in_all / sums, 1, cpu::workers_for(items, outputs_each * sums)));
  const Index rounds = std::min(items * outputs_each / workers / outputs_a_share, floats_a_worker / sums);
  return {.items = items,
          .workers = workers,
          .rounds = static_cast<int>(std::clamp<Index>(rounds, 1, cpu::Shares::most_rounds))};
}

WeightGradient::WeightGradient(const Plan& plan)
    : plan_(plan),
      weights_(plan),
      space_(plan),
      sums_(round_up(std::max(cpu::max_workers() * space_.size(), weights_.spare_size()), 16)),
      shares_(shares_with_sums(plan.bricks(), volume(plan.tiles), weights_.size())) {}

void WeightGradient::run(const cpu::Source& input, const cpu::Source& result_gradient, const Output& dw,
                         float* scratch) const {
  const Gather& gather = plan_.gather;
  const std::vector<Index> window = window_values();
  const std::vector<cpu::Run> runs = output_rows();
  const cpu::Walk walk{.rows = window,
                       .runs = runs,
                       .length = volume(plan_.tiles) / std::ssize(runs),
                       .a_step = gather.stride[2] * gather.input.c,
                       .b_step = gather.columns(),
                       .c_step = plan_.panel.columns,
                       .accumulate = true};

  float* const all_sums = scratch + sums_;
  const int ways = divide_up(
      cpu::workers_for(plan_.bricks() * plan_.strips(), volume(plan_.tiles) * weights_.strip_size()), shares_.workers);
  cpu::parallel_tasks(shares_.count() * ways, [&](Index task, int worker) {
    const auto share = static_cast<int>(task / ways);
    const Range bricks = shares_[share];
    const Range strips = Shard{.index = static_cast<int>(task % ways), .count = ways}.part_of(plan_.strips());
    if (strips.count == 0) return;
    float* const memory = scratch + worker * space_.size();
    float* const sums = all_sums + share * weights_.size();
    std::fill_n(sums + strips.first * weights_.strip_size(), strips.count * weights_.strip_size(), 0.F);
    for (Index index = bricks.first; index < bricks.end(); ++index) {
      const Brick brick = brick_at(plan_, index);
      space_.fill_patch(input, brick, index > bricks.first, memory, worker);
      fill(result_gradient, gather.result, {}, result_of(plan_, brick), memory + space_.brick(), worker);
      correlate({.walk = walk, .memory = memory, .sums = sums, .strips = strips}, 0, {}, memory + space_.patch(),
                memory + space_.brick());
    }
  });
  collect(scratch, all_sums, dw);
}

std::vector<Index> WeightGradient::window_values() const {
  const Blocks leaf = plan_.blocks(3);
  std::vector<Index> places;
  for (Index z = 0; z < leaf.taps[0]; ++z) {
    for (Index y = 0; y < leaf.taps[1]; ++y) {
      for (Index i = 0; i < leaf.taps[2] * leaf.input.c; ++i) places.push_back(leaf.input.offset(0, z, y, 0) + i);
    }
  }
  return places;
}

std::vector<cpu::Run> WeightGradient::output_rows() const {
  const std::vector<Index> starts = window_starts(plan_);
  const Index count = std::ssize(starts);
  // Once x is split the rows have no halo, so one may follow on from the last.
  const bool is_one_run =
      starts.back() == (count - 1) * plan_.gather.stride[2] * plan_.gather.input.c && plan_.schemes[2] != nullptr;
  std::vector<cpu::Run> runs;
  for (Index first = 0; first < count; first += is_one_run ? count : plan_.tiles[2]) {
    runs.push_back({.a = starts[first], .b = first * plan_.gather.columns()});
  }
  return runs;
}

void WeightGradient::correlate(const Worker& worker, int axis, Extent point, const float* input,
                               const float* output) const {
  while (axis < 3 && plan_.schemes[axis] == nullptr) ++axis;
  if (axis == 3) {
    for (Index strip = worker.strips.first; strip < worker.strips.end(); ++strip) {
      plan_.panel.multiply(worker.walk, input, output + strip * plan_.panel.columns,
                           worker.sums + weights_.offset(strip, point));
    }
    return;
  }
  const Scheme& scheme = *plan_.schemes[axis];
  const Workspace::Split& split = space_.split(axis);
  float* const inputs = worker.memory + split.inputs;
  float* const outputs = worker.memory + split.outputs;
  scheme.split_input(split.input, input, inputs);
  scheme.split_output(split.output, output, outputs);
  for (Index i = 0; i < scheme.points(); ++i) {
    point[axis] = i;
    correlate(worker, axis + 1, point, inputs + i * split.input.slab_step, outputs + i * split.output.slab_step);
  }
}

void WeightGradient::collect(float* scratch, float* sums, const Output& dw) const {
  const Index size = weights_.strip_size();
  cpu::parallel_ranges(plan_.strips(), shares_.count() * size, [&](Range strips, int worker) {
    for (Index strip = strips.first; strip < strips.end(); ++strip) {
      float* const total = sums + strip * size;
      for (int share = 1; share < shares_.count(); ++share) {
        std::transform(total, total + size, total + share * weights_.size(), total, std::plus());
      }
      weights_.merge(strip, sums, scratch + worker * size);
    }
  });
  weights_.unpack(sums, dw);
}

}  // namespace whorl::kernels::implicit_gemm
