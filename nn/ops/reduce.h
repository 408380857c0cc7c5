// Sums, means, variances and maxima. The axes that they reduce stay, with length 1, and the results are never bfloat16.
//
// A reduction along `Axis::n` covers the samples of all ranks. To save communication, a sum or a mean is kept as this
// rank's *share* for as long as it is only scaled and added to others, as the terms of a loss are.
#pragma once

#include <whorl/core/tensor.h>
#include <whorl/nn/ops/axes.h>

namespace whorl::nn {

Tensor sum(const Tensor& x);
Tensor sum(const Tensor& x, Axes axes);
Tensor mean(const Tensor& x, Axes axes = all_axes);
/// Divides by the number of values less `correction`.
Tensor var(const Tensor& x, Axes axes = all_axes, double correction = 1);
/// Equal maxima share the gradient.
Tensor amax(const Tensor& x, Axes axes = all_axes);

/// Repeats x along its axes of length 1.
Tensor expand(const Tensor& x, const Shape& shape);

/// Adds up the ranks' shares of a sum or a mean. Any other tensor is returned as it is.
Tensor all_reduce(const Tensor& x);

}  // namespace whorl::nn
