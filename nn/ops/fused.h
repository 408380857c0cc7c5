// What stands before and after a convolution, described so that its kernel can do it on the way. Each of these gives
// what its separate ops would, and in float64 runs them.
#pragma once

#include <whorl/nn/ops/activation.h>
#include <whorl/nn/ops/norm.h>

#include <optional>

namespace whorl::nn {

enum class Resize : std::uint8_t { none, upsample_nearest, upsample_linear, upsample_to_corners, max_pool };

/// leaky_relu(resize(norm(x))), of which backward keeps only x.
struct Prologue {
  std::optional<NormStep> norm;
  Resize resize = Resize::none;
  Extent factor{1, 1, 1};
  float slope = 1;             ///< 0 for ReLU, and 1 for no activation.
  bool silu = false;           ///< In place of the leaky ReLU.
  std::optional<Extent> crop;  ///< Keeps only so many cells of the result, from its start.
};

/// activation(x + residual)
struct Epilogue {
  Tensor residual;
  Activation activation;
  bool measure = false;  ///< A batch norm comes next.
};

/// A field, and its sums for a batch norm if they came for free.
struct Measured {
  Measured(Tensor values, Tensor sums = {})  // NOLINT(google-explicit-constructor): any tensor will do
      : values(std::move(values)), sums(std::move(sums)) {}

  Tensor values;
  Tensor sums;
};

/// A field, and what is still to be done to it before a convolution reads it.
struct Source {
  Measured x;
  Prologue before;
};

Tensor prepare(const Measured& x, const Prologue& before);

/// `bias` is optional, and is added first.
Measured finish(const Tensor& x, const Tensor& bias, const Epilogue& after);

}  // namespace whorl::nn
