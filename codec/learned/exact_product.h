// Exact products of integer matrices that are held in doubles. The callers keep every sum below 2^53, so nothing is
// ever rounded, and neither the order nor the processor's vector width can change a result.
#pragma once

#include <whorl/core/shape.h>

#include <span>

namespace whorl::codec {

/// `multiply` needs the rows of a and the columns of b padded to multiples of these.
inline constexpr Index product_rows = 4;
inline constexpr Index product_columns = 16;

/// Returns where b has an entry. It is stored as panels of `product_columns`, so that the product reads it in order.
constexpr Index place_in_panels(Index row, Index column, Index depth) {
  return (column / product_columns * depth + row) * product_columns + column % product_columns;
}

/// Computes the matrix product c = a b, where a and c are row-major.
void multiply(const double* a, const double* b, double* c, Index rows, Index depth, Index columns);

/// sums[x] = the sum over i of weights[i] * rows[i][x].
void weigh_rows(std::span<const double* const> rows, std::span<const double> weights, std::span<double> sums);

}  // namespace whorl::codec
