// Exact products of integer matrices that are held in doubles. The callers keep every sum below 2^53, so nothing is
// ever rounded, and neither the order nor the processor's vector width can change a result.
#pragma once

#include <whorl/core/shape.h>

#include <span>

namespace whorl::codec {

/// `multiply` needs the rows of a and the columns of b padded to multiples of these.
inline constexpr Index product_rows = 4;
inline constexpr Index product_columns = 16;

/// Computes the matrix product c = a b. All three matrices are row-major.
void multiply(const double* a, const double* b, double* c, Index rows, Index depth, Index columns);

/// sums[x] = the sum over i of weights[i] * rows[i][x].
void weigh_rows(std::span<const double* const> rows, std::span<const double> weights, std::span<double> sums);

}  // namespace whorl::codec
