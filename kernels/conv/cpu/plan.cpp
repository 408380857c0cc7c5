#include <whorl/kernels/conv/cpu/plan.h>

namespace whorl::kernels::implicit_gemm {

Blocks Plan::blocks(int depth) const {
  const auto is_transformed = [&](int axis) { return axis < depth && schemes[axis] != nullptr; };
  const Extent outputs =
      each_axis([&](int axis) { return gemm_rows[axis] * (is_transformed(axis) ? 1 : winograd_outputs(axis)); });
  const Extent taps = each_axis([&](int axis) { return (is_transformed(axis) ? problem.stride : problem.taps)[axis]; });
  const Extent inputs = each_axis([&](int axis) { return (outputs[axis] - 1) * problem.stride[axis] + taps[axis]; });
  return {
      .input = Shape::of(1, inputs, problem.input.c), .output = Shape::of(1, outputs, problem.columns()), .taps = taps};
}

std::array<Range, 3> Plan::taps_of(Index panel) const {
  Extent first = problem.taps;
  Extent end{};
  const Index first_column = panel * micro_kernel.columns;
  const Index last_column = std::min(first_column + micro_kernel.columns, problem.columns()) - 1;
  // The channels of a cell share their taps.
  for (Index cell = first_column / problem.result.c; cell <= last_column / problem.result.c; ++cell) {
    const std::array<Range, 3> taps = problem.column(cell * problem.result.c).taps;
    for (int axis = 0; axis < 3; ++axis) {
      if (taps[axis].count == 0) continue;
      first[axis] = std::min(first[axis], taps[axis].first);
      end[axis] = std::max(end[axis], taps[axis].end());
    }
  }
  return each_axis([&](int axis) {
    if (schemes[axis] != nullptr) return Range{.count = problem.stride[axis]};
    return end[axis] > 0 ? Range{.first = first[axis], .count = end[axis] - first[axis]} : Range{};
  });
}

}  // namespace whorl::kernels::implicit_gemm
