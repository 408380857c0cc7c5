#include <whorl/kernels/conv/cpu/weight_gradient.h>

namespace whorl::kernels::implicit_gemm {

// Each round adds partial sums to clear and reduce. Their cost must stay small beside the work, and their size bounded.
cpu::GuidedSchedule schedule_with_sums(Index items, Index outputs_each, Index sums) {
  constexpr Index outputs_per_task = 512;
  constexpr Index floats_per_worker = Index{1} << 20;
  constexpr Index floats_in_all = Index{1} << 25;
  const auto workers =
      static_cast<int>(std::clamp<Index>(floats_in_all / sums, 1, cpu::workers_for(items, outputs_each * sums)));
  const Index rounds = std::min(items * outputs_each / workers / outputs_per_task, floats_per_worker / sums);
  return {.items = items,
          .workers = workers,
          .rounds = static_cast<int>(std::clamp<Index>(rounds, 1, cpu::GuidedSchedule::max_rounds))};
}

WeightGradient::WeightGradient(const Plan& plan)
    : plan_(plan),
      weights_(plan),
      workspace_(plan),
      sums_(round_up(std::max(cpu::max_workers() * workspace_.size(), weights_.spare_size()), 16)),
      schedule_(schedule_with_sums(plan.tile_count(), volume(plan.gemm_rows), weights_.size())) {}

void WeightGradient::run(const cpu::Source& input, const cpu::Source& result_gradient, const Output& dw,
                         float* scratch) const {
  const GemmProblem& problem = plan_.problem;
  const std::vector<Index> window = window_values();
  const std::vector<cpu::Segment> segments = output_rows();
  const cpu::GemmLayout layout{.rows = window,
                               .segments = segments,
                               .length = volume(plan_.gemm_rows) / std::ssize(segments),
                               .a_step = problem.stride[2] * problem.input.c,
                               .b_step = problem.columns(),
                               .c_step = plan_.micro_kernel.columns,
                               .accumulate = true};

  float* const all_sums = scratch + sums_;
  const int ways =
      divide_up(cpu::workers_for(plan_.tile_count() * plan_.panels(), volume(plan_.gemm_rows) * weights_.panel_size()),
                schedule_.workers);
  cpu::parallel_tasks(schedule_.count() * ways, [&](Index item, int worker) {
    const auto task = static_cast<int>(item / ways);
    const Range tiles = schedule_[task];
    const Range panels = Shard{.index = static_cast<int>(item % ways), .count = ways}.part_of(plan_.panels());
    if (panels.count == 0) return;
    float* const memory = scratch + worker * workspace_.size();
    float* const sums = all_sums + task * weights_.size();
    std::fill_n(sums + panels.first * weights_.panel_size(), panels.count * weights_.panel_size(), 0.F);
    for (Index index = tiles.first; index < tiles.end(); ++index) {
      const Tile tile = tile_at(plan_, index);
      workspace_.fill_patch(input, tile, index > tiles.first, memory, worker);
      fill(result_gradient, problem.result, {}, result_of(plan_, tile), memory + workspace_.output_tile(), worker);
      correlate({.layout = layout, .memory = memory, .sums = sums, .panels = panels}, 0, {},
                memory + workspace_.patch(), memory + workspace_.output_tile());
    }
  });
  reduce(scratch, all_sums, dw);
}

std::vector<Index> WeightGradient::window_values() const {
  const Blocks gemm = plan_.blocks(3);
  std::vector<Index> places;
  for (Index z = 0; z < gemm.taps[0]; ++z) {
    for (Index y = 0; y < gemm.taps[1]; ++y) {
      for (Index i = 0; i < gemm.taps[2] * gemm.input.c; ++i) places.push_back(gemm.input.offset(0, z, y, 0) + i);
    }
  }
  return places;
}

std::vector<cpu::Segment> WeightGradient::output_rows() const {
  const std::vector<Index> starts = window_starts(plan_);
  const Index count = std::ssize(starts);
  // Once x is transformed the rows have no halo, so consecutive rows may be contiguous.
  const bool is_one_segment =
      starts.back() == (count - 1) * plan_.problem.stride[2] * plan_.problem.input.c && plan_.schemes[2] != nullptr;
  std::vector<cpu::Segment> segments;
  for (Index first = 0; first < count; first += is_one_segment ? count : plan_.gemm_rows[2]) {
    segments.push_back({.a = starts[first], .b = first * plan_.problem.columns()});
  }
  return segments;
}

void WeightGradient::correlate(const Worker& worker, int axis, Extent point, const float* input,
                               const float* output) const {
  while (axis < 3 && plan_.schemes[axis] == nullptr) ++axis;
  if (axis == 3) {
    for (Index panel = worker.panels.first; panel < worker.panels.end(); ++panel) {
      plan_.micro_kernel.multiply(worker.layout, input, output + panel * plan_.micro_kernel.columns,
                                  worker.sums + weights_.offset(panel, point));
    }
    return;
  }
  const Scheme& scheme = *plan_.schemes[axis];
  const Workspace::Slabs& slabs = workspace_.slabs(axis);
  float* const inputs = worker.memory + slabs.inputs;
  float* const outputs = worker.memory + slabs.outputs;
  scheme.transform_input(slabs.input, input, inputs);
  scheme.transform_output(slabs.output, output, outputs);
  for (Index i = 0; i < scheme.points(); ++i) {
    point[axis] = i;
    correlate(worker, axis + 1, point, inputs + i * slabs.input.slab_step, outputs + i * slabs.output.slab_step);
  }
}

void WeightGradient::reduce(float* scratch, float* sums, const Output& dw) const {
  const Index size = weights_.panel_size();
  cpu::parallel_ranges(plan_.panels(), schedule_.count() * size, [&](Range panels, int worker) {
    for (Index panel = panels.first; panel < panels.end(); ++panel) {
      float* const total = sums + panel * size;
      for (int task = 1; task < schedule_.count(); ++task) {
        std::transform(total, total + size, total + task * weights_.size(), total, std::plus());
      }
      weights_.inverse_transform(panel, sums, scratch + worker * size);
    }
  });
  weights_.unpack(sums, dw);
}

}  // namespace whorl::kernels::implicit_gemm
