#include <whorl/kernels/conv/cpu/weights.h>

#include <algorithm>

namespace whorl::kernels::implicit_gemm {
namespace {

/// Calls `visit(place in its strip before any split, place in the tensor)` for each weight of a column.
template <class Visit>
void for_each_weight(const Plan& plan, Index index, const Visit& visit) {
  const Gather::Column column = plan.gather.column(index);
  const Shape window = Shape::of(1, plan.gather.taps, plan.gather.input.c);
  const Index width = plan.panel.columns;
  const auto [deep, high, wide] = column.taps;
  for (Index z = 0; z < deep.count; ++z) {
    for (Index y = 0; y < high.count; ++y) {
      Index packed = window.offset(0, deep.first + z, high.first + y, wide.first) * width + index % width;
      for (Index x = 0; x < wide.count; ++x) {
        const Index tap = column.first + z * column.tap_step[0] + y * column.tap_step[1] + x * column.tap_step[2];
        for (Index c = 0; c < window.c; ++c, packed += width) visit(packed, tap + c * column.channel_step);
      }
    }
  }
}

}  // namespace

Lines PackedWeights::lines_along(int axis) const {
  Shape block = Shape::of(1, plan_.blocks(axis).taps, plan_.gather.input.c * plan_.panel.columns);
  for (int before = 0; before < axis; ++before) block.n *= plan_.points(before);
  return Lines::along(axis, block, plan_.gather.stride[axis], 1, block.size() / plan_.schemes[axis]->taps);
}

void PackedWeights::pack(Index strip, const float* w, float* packed, float* spare) const {
  float* values = packed + strip * strip_size();
  const auto splits = std::ranges::count_if(plan_.schemes, [](const Scheme* scheme) { return scheme != nullptr; });
  if (splits % 2 == 1) std::swap(values, spare);  // so that the last one lands in place

  const Index width = plan_.panel.columns;
  std::fill_n(values, volume(plan_.gather.taps) * plan_.gather.input.c * width, 0.F);
  for (Index column = strip * width; column < std::min((strip + 1) * width, plan_.gather.columns()); ++column) {
    for_each_weight(plan_, column, [&](Index to, Index from) { values[to] = w[from]; });
  }
  for (int axis = 0; axis < 3; ++axis) {
    if (plan_.schemes[axis] == nullptr) continue;
    plan_.schemes[axis]->split_weights(lines_along(axis), values, spare);
    std::swap(values, spare);
  }
}

void PackedWeights::merge(Index strip, float* packed, float* spare) const {
  float* const home = packed + strip * strip_size();
  float* values = home;
  for (int axis = 2; axis >= 0; --axis) {
    if (plan_.schemes[axis] == nullptr) continue;
    plan_.schemes[axis]->merge_weights(lines_along(axis), values, spare);
    std::swap(values, spare);
  }
  if (values != home) std::copy_n(values, volume(plan_.gather.taps) * plan_.gather.input.c * plan_.panel.columns, home);
}

void PackedWeights::unpack(const float* packed, const Output& dw) const {
  if (!dw.accumulate) std::fill_n(dw.as(), dw.size(), 0.F);
  const Index channels = plan_.gather.result.c;
  cpu::parallel_ranges(channels, dw.size() / channels, [&](Range some, int /*part*/) {
    for (Index channel = some.first; channel < some.end(); ++channel) {
      for (Index column = channel; column < plan_.gather.columns(); column += channels) {
        const float* strip = packed + column / plan_.panel.columns * strip_size();
        for_each_weight(plan_, column, [&](Index from, Index to) { dw.as()[to] += strip[from]; });
      }
    }
  });
}

}  // namespace whorl::kernels::implicit_gemm
