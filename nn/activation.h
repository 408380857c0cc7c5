#pragma once

#include <whorl/core/tensor.h>

namespace whorl::nn {

Tensor relu(const Tensor& x);
Tensor leaky_relu(const Tensor& x, float slope = 0.01F);
Tensor silu(const Tensor& x);
Tensor tanh(const Tensor& x);
Tensor sigmoid(const Tensor& x);

}  // namespace whorl::nn
