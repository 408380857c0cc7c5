#include <whorl/kernels/cpu/panel.h>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "whorl/kernels/cpu/panel.cpp"
#include <hwy/foreach_target.h>

#include <whorl/kernels/cpu/simd-inl.h>

HWY_BEFORE_NAMESPACE();
namespace whorl::kernels::HWY_NAMESPACE {
namespace {

using cpu::Panel;

template <int Rows, int Vectors>
void multiply(const Panel::Rows& a, const cpu::Runs& runs, const float* b, const Panel::Results& c, bool accumulate) {
  std::array<std::array<Vector, Vectors>, Rows> sums;
  for (auto& row : sums) row.fill(hn::Zero(floats));

  const Index step = runs.step;
  for (const Index start : runs.starts) {
    const Index end = start + runs.length * step;
    for (Index k = start; k != end; k += step, b += Vectors * lanes) {
      std::array<Vector, Vectors> column;
      for (int v = 0; v < Vectors; ++v) column[v] = hn::LoadU(floats, b + v * lanes);
      for (int r = 0; r < Rows; ++r) {
        const Vector element = splat(a[r][k]);
        for (int v = 0; v < Vectors; ++v) sums[r][v] = hn::MulAdd(element, column[v], sums[r][v]);
      }
    }
  }

#pragma GCC unroll 8
  for (int r = 0; r < Rows; ++r) {
    for (int v = 0; v < Vectors; ++v) Chunk{.first = 0, .end = lanes}.store(sums[r][v], c[r] + v * lanes, accumulate);
  }
}

// Eight sums hide the latency of two multiply-add units, and twelve still leave AVX2 room for the operands.
Panel choose_panel(Index columns) {
  if (divide_up(columns, lanes) % 2 == 0) return {.rows = 6, .columns = 2 * lanes, .multiply = multiply<6, 2>};
  return {.rows = 8, .columns = lanes, .multiply = multiply<8, 1>};
}

}  // namespace
}  // namespace whorl::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace whorl::kernels {

HWY_EXPORT(choose_panel);

cpu::Panel cpu::panel_for(Index columns) { return HWY_DYNAMIC_DISPATCH(choose_panel)(columns); }

}  // namespace whorl::kernels
#endif
