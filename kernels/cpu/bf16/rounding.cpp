#include <whorl/kernels/cpu/bf16/rounding.h>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "whorl/kernels/cpu/bf16/rounding.cpp"
#include <hwy/foreach_target.h>

#include <whorl/kernels/cpu/simd-inl.h>

HWY_BEFORE_NAMESPACE();
namespace whorl::kernels::HWY_NAMESPACE {
namespace {

constexpr hn::RebindToUnsigned<hn::ScalableTag<float>> words;
constexpr hn::RebindToSigned<hn::ScalableTag<float>> integers;

/// Bfloat16's constructor on a vector. The results are the low halves of the words.
HWY_INLINE auto rounded_from(const float* values) {
  const Vector x = hn::LoadU(floats, values);
  const auto bits = hn::BitCast(words, x);
  const auto is_odd = hn::And(hn::ShiftRight<16>(bits), hn::Set(words, 1));
  return hn::IfThenElse(hn::RebindMask(words, hn::IsNaN(x)), hn::Set(words, 0x7fff),
                        hn::ShiftRight<16>(bits + hn::Set(words, 0x7fff) + is_odd));
}

void round_values(const float* values, Index count, Bfloat16* rounded) {
  constexpr hn::Rebind<std::uint16_t, hn::ScalableTag<float>> halves;
  for (Index i = 0; i < count; i += lanes)
    hn::StoreU(hn::DemoteTo(halves, hn::BitCast(integers, rounded_from(values + i))), halves, &rounded[i].bits);
}

void round_pairs(const float* firsts, const float* seconds, Index count, bf16::Pair* pairs) {
  for (Index i = 0; i < count; i += lanes) {
    const auto both = hn::Or(rounded_from(firsts + i), hn::ShiftLeft<16>(rounded_from(seconds + i)));
    hn::StoreU(both, words, reinterpret_cast<std::uint32_t*>(pairs + i));
  }
}

void transpose_pairs(const bf16::Pair* pairs, Index count, Index columns, bf16::Pair* transposed, Index step) {
  std::array<std::int32_t, lanes> offsets{};
  for (Index lane = 0; lane < lanes; ++lane) offsets[lane] = static_cast<std::int32_t>(lane * columns);
  const auto down_a_column = hn::LoadU(integers, offsets.data());
  const auto* const from = reinterpret_cast<const std::uint32_t*>(pairs);
  auto* const to = reinterpret_cast<std::uint32_t*>(transposed);
  for (Index row = 0; row < count; row += lanes) {
    for (Index column = 0; column < columns; ++column)
      hn::StoreU(hn::GatherIndex(words, from + row * columns + column, down_a_column), words, to + column * step + row);
  }
}

}  // namespace
}  // namespace whorl::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace whorl::kernels {

HWY_EXPORT(round_values);
HWY_EXPORT(round_pairs);
HWY_EXPORT(transpose_pairs);

void bf16::round(const float* values, Index count, Bfloat16* rounded) {
  HWY_DYNAMIC_DISPATCH(round_values)(values, count, rounded);
}

void bf16::round_to_pairs(const float* firsts, const float* seconds, Index count, Pair* pairs) {
  HWY_DYNAMIC_DISPATCH(round_pairs)(firsts, seconds, count, pairs);
}

void bf16::transpose(const Pair* pairs, Index count, Index columns, Pair* transposed, Index step) {
  HWY_DYNAMIC_DISPATCH(transpose_pairs)(pairs, count, columns, transposed, step);
}

}  // namespace whorl::kernels
#endif
