// Plain arithmetic, casts and matrix products.
#pragma once

#include <whorl/core/tensor.h>

namespace whorl::nn {

/// These work elementwise. Unlike the operators, they insist on equal shapes.
Tensor add(const Tensor& a, const Tensor& b);
Tensor multiply(const Tensor& a, const Tensor& b);
Tensor scale(const Tensor& x, float factor);

/// Converts between float32 and bfloat16, on a GPU. Returns x itself if it already has the type.
Tensor cast(const Tensor& x, DType dtype);

/// Adds one number to each channel.
Tensor add_bias(const Tensor& x, const Tensor& bias);

/// Returns each channel's sum over this rank's samples and cells, which is its share of the sum over all ranks.
Tensor channel_sums(const Tensor& x);

/// Returns the matrix product, where a tensor has a row for each cell and a column for each channel. Operands in
/// bfloat16 are first cast to float32.
Tensor matmul(const Tensor& a, const Tensor& b);

/// Returns each sample's matrix product. The result has the type of `a`.
Tensor bmm(const Tensor& a, const Tensor& b);

/// Sets every value, in place. Autograd does not record this.
void fill(const Tensor& x, float value);

}  // namespace whorl::nn
