#include <whorl/kernels/cpu/micro_kernel.h>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "whorl/kernels/cpu/micro_kernel.cpp"
#include <hwy/foreach_target.h>

#include <whorl/kernels/cpu/simd-inl.h>

HWY_BEFORE_NAMESPACE();
namespace whorl::kernels::HWY_NAMESPACE {
namespace {

using cpu::MicroKernel;

/// Computes one register block. Rows from `count` on repeat the last valid row, and are not stored.
template <int Rows, int Vectors>
HWY_INLINE void multiply_rows(const cpu::GemmLayout& layout, const Index* rows, Index count, const float* a,
                              const float* b, float* c) {
  std::array<const float*, Rows> starts;
  std::array<std::array<Vector, Vectors>, Rows> sums;
  WHORL_UNROLLED
  for (int r = 0; r < Rows; ++r) {
    starts[r] = a + rows[std::min<Index>(r, count - 1)];
    for (int v = 0; v < Vectors; ++v) sums[r][v] = hn::Zero(floats);
  }

  for (const cpu::Segment& segment : layout.segments) {
    const float* line = b + segment.b;
    const Index end = segment.a + layout.length * layout.a_step;
    for (Index k = segment.a; k != end; k += layout.a_step, line += layout.b_step) {
      std::array<Vector, Vectors> factors;
      for (int v = 0; v < Vectors; ++v) factors[v] = hn::LoadU(floats, line + v * lanes);
      WHORL_UNROLLED
      for (int r = 0; r < Rows; ++r) {
        const Vector element = splat(starts[r][k]);
        for (int v = 0; v < Vectors; ++v) sums[r][v] = hn::MulAdd(element, factors[v], sums[r][v]);
      }
    }
  }

  WHORL_UNROLLED
  for (int r = 0; r < Rows; ++r, c += layout.c_step) {
    if (r == count) return;
    for (int v = 0; v < Vectors; ++v)
      Chunk{.first = 0, .end = lanes}.store(sums[r][v], c + v * lanes, layout.accumulate);
  }
}

template <int Rows, int Vectors>
void multiply(const cpu::GemmLayout& given, const float* a, const float* b, float* c) {
  const cpu::GemmLayout layout = given;  // a local copy, which no store can alias
  const Index count = std::ssize(layout.rows);
  // Four-row blocks keep the multiply-add units as busy as six-row blocks, and one or two finish any even count
  // exactly.
  const Index in_fours = Rows == 6 ? std::array{0, 8, 4}[divide_up(count, 2) % 3] : 0;
  Index first = 0;
  for (; first < count - in_fours; first += Rows)
    multiply_rows<Rows, Vectors>(layout, &layout.rows[first], count - first, a, b, c + first * layout.c_step);
  if constexpr (Rows == 6) {
    for (; first < count; first += 4)
      multiply_rows<4, Vectors>(layout, &layout.rows[first], count - first, a, b, c + first * layout.c_step);
  }
}

template <int Rows, int Vectors>
constexpr MicroKernel micro_kernel{
    .rows = Rows, .vectors = Vectors, .columns = Vectors * lanes, .multiply = multiply<Rows, Vectors>};

// Eight sums hide the latency of two multiply-add units, and twelve still leave AVX2 room for the operands.
std::span<const MicroKernel> all_micro_kernels() {
  static constexpr std::array all{micro_kernel<8, 1>, micro_kernel<6, 2>, micro_kernel<4, 3>};
  return all;
}

}  // namespace
}  // namespace whorl::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace whorl::kernels {

HWY_EXPORT(all_micro_kernels);

std::span<const cpu::MicroKernel> cpu::micro_kernels() { return HWY_DYNAMIC_DISPATCH(all_micro_kernels)(); }

cpu::MicroKernel cpu::micro_kernel_for(Index columns) {
  const Index vectors = divide_up(columns, micro_kernels().front().columns);
  if (vectors % 2 == 0) return micro_kernels()[1];
  return micro_kernels()[vectors % 3 == 0 ? 2 : 0];
}

}  // namespace whorl::kernels
#endif
