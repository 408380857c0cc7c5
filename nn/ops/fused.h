// The ops that a convolution's kernel can fuse: a prologue on its input, and an epilogue on its output. A fused op
// gives the same result as the separate ops, and falls back on them in float64.
#pragma once

#include <whorl/nn/ops/activation.h>
#include <whorl/nn/ops/norm.h>

#include <optional>

namespace whorl::nn {

enum class Resize : std::uint8_t { none, upsample_nearest, upsample_linear, upsample_to_corners, max_pool };

/// Describes `leaky_relu(resize(norm(x)))`. Only x is saved for the backward pass, which recomputes the rest.
struct Prologue {
  std::optional<NormStep> norm;
  Resize resize = Resize::none;
  Extent factor{1, 1, 1};
  float slope = 1;             ///< The negative slope: 0 for ReLU, and 1 for no activation.
  bool silu = false;           ///< Applies SiLU in place of the leaky ReLU.
  std::optional<Extent> crop;  ///< Crops the result to this size, from its origin.
};

/// Describes `activation(x + residual)`.
struct Epilogue {
  Tensor residual;
  Activation activation;
  bool measure = false;  ///< Also computes the result's statistics, for a batch norm that comes next.
};

/// A tensor, with the per-channel sums that a batch norm needs if an epilogue has computed them.
struct TensorWithStats {
  TensorWithStats(Tensor values, Tensor sums = {})  // NOLINT(google-explicit-constructor): any tensor will do
      : values(std::move(values)), sums(std::move(sums)) {}

  Tensor values;
  Tensor sums;
};

/// An input of a convolution, with the prologue that is still to be applied to it.
struct Source {
  TensorWithStats x;
  Prologue prologue;
};

/// Applies a prologue without a convolution.
Tensor prepare(const TensorWithStats& x, const Prologue& prologue);

/// Applies an epilogue without a convolution. `bias` may be undefined, and is added first.
TensorWithStats finish(const Tensor& x, const Tensor& bias, const Epilogue& epilogue);

}  // namespace whorl::nn
