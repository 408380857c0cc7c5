#include <whorl/codec/grid/rows.h>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "whorl/codec/grid/rows.cpp"
#include <hwy/foreach_target.h>
// It must follow foreach_target.h.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace whorl::codec::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using Tag = hn::CappedTag<float, widest_vector>;
using Vector = hn::Vec<Tag>;

/// Adds the terms to `Count` vectors of sums, of which only the first `length` values change.
template <int Count>
HWY_INLINE void add_vectors(std::span<const Term> terms, Index offset, float* sums, Index length) {
  const Tag tag;
  const auto lanes = static_cast<Index>(hn::Lanes(tag));
  Vector totals[Count];
  for (int i = 0; i < Count; ++i) totals[i] = hn::LoadU(tag, sums + i * lanes);
  for (const Term& term : terms) {
    const Vector weight = hn::Set(tag, term.weight);
    for (int i = 0; i < Count; ++i)
      totals[i] = hn::Add(totals[i], hn::Mul(weight, hn::LoadU(tag, term.values + offset + i * lanes)));
  }
  for (int i = 0; i < Count - 1; ++i) hn::StoreU(totals[i], tag, sums + i * lanes);
  float* const last = sums + (Count - 1) * lanes;
  const auto changes = hn::FirstN(tag, std::min(length - (Count - 1) * lanes, lanes));
  hn::StoreU(hn::IfThenElse(changes, totals[Count - 1], hn::LoadU(tag, last)), tag, last);
}

void add_terms_to_row(const Term* first, Index count, Index offset, float* sums, Index length) {
  const std::span terms(first, count);
  const auto lanes = static_cast<Index>(hn::Lanes(Tag()));
  for (; length > 3 * lanes; length -= 4 * lanes, offset += 4 * lanes, sums += 4 * lanes)
    add_vectors<4>(terms, offset, sums, length);
  if (length > 2 * lanes) {
    add_vectors<3>(terms, offset, sums, length);
  } else if (length > lanes) {
    add_vectors<2>(terms, offset, sums, length);
  } else if (length > 0) {
    add_vectors<1>(terms, offset, sums, length);
  }
}

void add_gram_blocks(const float* a, Index rows, Index columns, float* gram) {
  constexpr int height = 8;
  const Tag tag;
  const auto lanes = static_cast<Index>(hn::Lanes(tag));
  for (Index i = 0; i < columns; i += height) {
    for (Index j = 0; j < i + height; j += lanes) {
      Vector sums[height];
      for (int k = 0; k < height; ++k) sums[k] = hn::LoadU(tag, gram + (i + k) * columns + j);
      for (const float* row = a; row < a + rows * columns; row += columns) {
        const Vector right = hn::LoadU(tag, row + j);
        for (int k = 0; k < height; ++k) sums[k] = hn::Add(sums[k], hn::Mul(hn::Set(tag, row[i + k]), right));
      }
      for (int k = 0; k < height; ++k) hn::StoreU(sums[k], tag, gram + (i + k) * columns + j);
    }
  }
}

}  // namespace
}  // namespace whorl::codec::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace whorl::codec {

HWY_EXPORT(add_terms_to_row);
HWY_EXPORT(add_gram_blocks);

void add_terms(std::span<const Term> terms, Index offset, float* sums, Index length) {
  HWY_DYNAMIC_DISPATCH(add_terms_to_row)(terms.data(), std::ssize(terms), offset, sums, length);
}

void add_gram(const float* a, Index rows, Index columns, float* gram) {
  HWY_DYNAMIC_DISPATCH(add_gram_blocks)(a, rows, columns, gram);
}

}  // namespace whorl::codec
#endif
