#pragma once

#include <whorl/core/tensor.h>

namespace whorl::nn {

/// Value by value, on equal shapes: there is no broadcasting.
Tensor add(const Tensor& a, const Tensor& b);
Tensor multiply(const Tensor& a, const Tensor& b);
Tensor scale(const Tensor& x, float factor);

/// Between float32 and bfloat16, on a GPU.
Tensor cast(const Tensor& x, DType dtype);

/// Adds one number to each channel.
Tensor add_bias(const Tensor& x, const Tensor& bias);

/// Over this rank's samples and cells: one number for each channel, or one in all.
Tensor channel_sums(const Tensor& x);
Tensor sum(const Tensor& x);

/// The matrix product. A tensor has a row for each cell and a column for each channel. It is never bfloat16.
Tensor matmul(const Tensor& a, const Tensor& b);

/// Sets every value, in place and off the tape.
void fill(const Tensor& x, float value);

}  // namespace whorl::nn
