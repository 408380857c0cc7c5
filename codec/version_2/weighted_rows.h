// Exact weighted sums of integers that are held in doubles. The callers keep every sum below 2^53, so nothing is ever
// rounded, and neither the order nor the processor's vector width can change a result.
#pragma once

#include <whorl/core/shape.h>

#include <span>

namespace whorl::codec {

/// sums[x] = the sum over i of weights[i] * rows[i][x].
void weigh_rows(std::span<const double* const> rows, std::span<const double> weights, std::span<double> sums);

}  // namespace whorl::codec
