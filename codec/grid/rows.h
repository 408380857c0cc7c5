// The vectorised loops of the codec.
#pragma once

#include <whorl/core/shape.h>

#include <span>

namespace whorl::codec {

/// The most floats that a vector holds.
inline constexpr Index widest_vector = 16;

/// A term of a weighted sum of rows. The row starts at `values` plus an offset that all the terms share.
struct Term {
  const float* values;
  float weight;
};

/// Adds weight * values[offset + x] to sums[x], for each term in turn. Each product and each sum is rounded on its
/// own, so the result is the same at any vector width. It may read a vector's width past the end of any row.
void add_terms(std::span<const Term> terms, Index offset, float* sums, Index length);

/// Returns the sum of a[x] * b[x], for a length that is a multiple of 8. It adds up eight partial sums, in one order.
inline float dot(const float* a, const float* b, Index length) {
  std::array<float, 8> sums{};
  for (Index x = 0; x < length; x += 8) {
    for (int i = 0; i < 8; ++i) sums[i] += a[x + i] * b[x + i];
  }
  return ((sums[0] + sums[4]) + (sums[2] + sums[6])) + ((sums[1] + sums[5]) + (sums[3] + sums[7]));
}

/// Returns the whole number that is nearest to a value of at most 2^22. The compiler can vectorise this.
inline float nearest_whole(float value) { return (value + 0x1.8p23F) - 0x1.8p23F; }

/// Adds a^T a to `gram`. `a` is row-major, and its columns are a multiple of `widest_vector`. Only the lower triangle
/// is complete. The sums are taken in the same order at any vector width.
void add_gram(const float* a, Index rows, Index columns, float* gram);

}  // namespace whorl::codec
