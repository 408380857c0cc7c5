// Activation functions.
#pragma once

#include <whorl/core/tensor.h>

namespace whorl::nn {

Tensor relu(const Tensor& x);
Tensor leaky_relu(const Tensor& x, float slope = 0.01F);
Tensor silu(const Tensor& x);
Tensor tanh(const Tensor& x);
Tensor sigmoid(const Tensor& x);

/// A choice of activation function, as a fused op takes it. The default is the identity.
struct Activation {
  enum class Kind : std::uint8_t { relu, leaky_relu, silu, tanh, sigmoid, none };

  Kind kind = Kind::none;
  float slope = 0.01F;  ///< The negative slope of leaky_relu.

  static constexpr Activation leaky(float slope) { return {.kind = Kind::leaky_relu, .slope = slope}; }

  Tensor operator()(const Tensor& x) const;
  bool operator==(const Activation&) const = default;
};

}  // namespace whorl::nn
