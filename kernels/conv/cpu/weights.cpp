#include <whorl/kernels/conv/cpu/weights.h>

#include <algorithm>

namespace whorl::kernels::implicit_gemm {
namespace {

/// Calls `visit(index in the untransformed panel, index in the weight tensor)` for each weight of a column.
template <class Visit>
void for_each_weight(const Plan& plan, Index index, const Visit& visit) {
  const GemmProblem::Column column = plan.problem.column(index);
  const Shape window = Shape::of(1, plan.problem.taps, plan.problem.input.c);
  const Index width = plan.micro_kernel.columns;
  const auto [along_z, along_y, along_x] = column.taps;
  for (Index z = 0; z < along_z.count; ++z) {
    for (Index y = 0; y < along_y.count; ++y) {
      Index packed = window.offset(0, along_z.first + z, along_y.first + y, along_x.first) * width + index % width;
      for (Index x = 0; x < along_x.count; ++x) {
        const Index tap = column.first + z * column.tap_step[0] + y * column.tap_step[1] + x * column.tap_step[2];
        for (Index c = 0; c < window.c; ++c, packed += width) visit(packed, tap + c * column.channel_step);
      }
    }
  }
}

}  // namespace

Lines PackedWeights::lines_along(int axis) const {
  Shape block = Shape::of(1, plan_.blocks(axis).taps, plan_.problem.input.c * plan_.micro_kernel.columns);
  for (int before = 0; before < axis; ++before) block.n *= plan_.points(before);
  return Lines::along(axis, block, plan_.problem.stride[axis], 1, block.size() / plan_.schemes[axis]->taps);
}

void PackedWeights::pack(Index panel, const float* w, float* packed, float* spare) const {
  float* values = packed + panel * panel_size();
  const auto transforms = std::ranges::count_if(plan_.schemes, [](const Scheme* scheme) { return scheme != nullptr; });
  if (transforms % 2 == 1) std::swap(values, spare);  // so that the last transform writes to `packed`

  const Index width = plan_.micro_kernel.columns;
  std::fill_n(values, volume(plan_.problem.taps) * plan_.problem.input.c * width, 0.F);
  for (Index column = panel * width; column < std::min((panel + 1) * width, plan_.problem.columns()); ++column) {
    for_each_weight(plan_, column, [&](Index to, Index from) { values[to] = w[from]; });
  }
  for (int axis = 0; axis < 3; ++axis) {
    if (plan_.schemes[axis] == nullptr) continue;
    plan_.schemes[axis]->transform_weights(lines_along(axis), values, spare);
    std::swap(values, spare);
  }
}

void PackedWeights::inverse_transform(Index panel, float* packed, float* spare) const {
  float* const home = packed + panel * panel_size();
  float* values = home;
  for (int axis = 2; axis >= 0; --axis) {
    if (plan_.schemes[axis] == nullptr) continue;
    plan_.schemes[axis]->inverse_transform_weights(lines_along(axis), values, spare);
    std::swap(values, spare);
  }
  if (values != home)
    std::copy_n(values, volume(plan_.problem.taps) * plan_.problem.input.c * plan_.micro_kernel.columns, home);
}

void PackedWeights::unpack(const float* packed, const Output& dw) const {
  if (!dw.accumulate) std::fill_n(dw.as(), dw.size(), 0.F);
  const Index channels = plan_.problem.result.c;
  cpu::parallel_ranges(channels, dw.size() / channels, [&](Range some, int /*part*/) {
    for (Index channel = some.first; channel < some.end(); ++channel) {
      for (Index column = channel; column < plan_.problem.columns(); column += channels) {
        const float* panel = packed + column / plan_.micro_kernel.columns * panel_size();
        for_each_weight(plan_, column, [&](Index from, Index to) { dw.as()[to] += panel[from]; });
      }
    }
  });
}

}  // namespace whorl::kernels::implicit_gemm
