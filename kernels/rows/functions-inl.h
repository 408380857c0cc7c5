// Sums and the softmax of one row, on CPU SIMD vectors. cpu/simd-inl.h explains the include guard.

#if defined(WHORL_KERNELS_ROWS_FUNCTIONS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef WHORL_KERNELS_ROWS_FUNCTIONS_INL_H
#undef WHORL_KERNELS_ROWS_FUNCTIONS_INL_H
#else
#define WHORL_KERNELS_ROWS_FUNCTIONS_INL_H
#endif

#include <whorl/kernels/activation/functions-inl.h>

#include <cmath>

HWY_BEFORE_NAMESPACE();
namespace whorl::kernels::HWY_NAMESPACE {

/// Returns `values`, with `beyond` in the lanes past the end of a short chunk.
HWY_INLINE Vector within(Chunk chunk, Vector values, Vector beyond) {
  if (HWY_LIKELY(chunk.first + lanes <= chunk.end)) return values;
  return hn::IfThenElse(hn::FirstN(floats, chunk.end - chunk.first), values, beyond);
}

/// Returns the sum of `term(chunk)` over a row.
template <class Term>
HWY_INLINE float sum_of_row(Index count, const Term& term) {
  Vector sum = splat(0);
  for_chunks({.count = count}, [&](Chunk chunk) HWY_ATTR { sum += within(chunk, term(chunk), splat(0)); });
  return hn::GetLane(hn::SumOfLanes(floats, sum));
}

/// Writes the softmax of a row, which may be in place, and returns the logarithm of the sum of its exponentials.
HWY_INLINE float softmax_of_row(const float* x, Index count, float* y) {
  Vector largest = splat(x[0]);
  for_chunks({.count = count},
             [&](Chunk chunk) HWY_ATTR { largest = hn::Max(largest, within(chunk, chunk.load(x), largest)); });
  largest = hn::MaxOfLanes(floats, largest);
  const float sum = sum_of_row(count, [&](Chunk chunk) HWY_ATTR {
    const Vector power = exp_of_negative(chunk.load(x) - largest);
    chunk.store(power, y);
    return power;
  });
  for_chunks({.count = count},
             [y, factor = splat(1 / sum)](Chunk chunk) HWY_ATTR { chunk.store(chunk.load(y) * factor, y); });
  return hn::GetLane(largest) + std::log(sum);
}

}  // namespace whorl::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
