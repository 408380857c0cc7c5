#include <whorl/kernels/conv/cpu/plan.h>

namespace whorl::kernels::implicit_gemm {

Blocks Plan::blocks(int depth) const {
  const auto is_split = [&](int axis) { return axis < depth && schemes[axis] != nullptr; };
  const Extent outputs = each_axis([&](int axis) { return tiles[axis] * (is_split(axis) ? 1 : tile(axis)); });
  const Extent taps = each_axis([&](int axis) { return (is_split(axis) ? gather.stride : gather.taps)[axis]; });
  const Extent inputs = each_axis([&](int axis) { return (outputs[axis] - 1) * gather.stride[axis] + taps[axis]; });
  return {
      .input = Shape::of(1, inputs, gather.input.c), .output = Shape::of(1, outputs, gather.columns()), .taps = taps};
}

std::array<Range, 3> Plan::taps_of(Index strip) const {
  Extent first = gather.taps;
  Extent end{};
  const Index first_column = strip * panel.columns;
  const Index last_column = std::min(first_column + panel.columns, gather.columns()) - 1;
  // The channels of a cell share their taps.
  for (Index cell = first_column / gather.result.c; cell <= last_column / gather.result.c; ++cell) {
    const std::array<Range, 3> taps = gather.column(cell * gather.result.c).taps;
    for (int axis = 0; axis < 3; ++axis) {
      if (taps[axis].count == 0) continue;
      first[axis] = std::min(first[axis], taps[axis].first);
      end[axis] = std::max(end[axis], taps[axis].end());
    }
  }
  return each_axis([&](int axis) {
    if (schemes[axis] != nullptr) return Range{.count = gather.stride[axis]};
    return end[axis] > 0 ? Range{.first = first[axis], .count = end[axis] - first[axis]} : Range{};
  });
}

}  // namespace whorl::kernels::implicit_gemm
