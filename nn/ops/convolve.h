// The common implementation of conv.h: a convolution, transposed or not, with its fused prologues and epilogue.
#pragma once

#include <whorl/nn/ops/conv.h>
#include <whorl/nn/ops/fused_steps.h>

#include <vector>

namespace whorl::nn {

/// Everything about a convolution except its input.
struct Convolution {
  Filter filter;
  ConvGeometry geometry;
  bool transposed = false;
  Tensor bias;
  Epilogue epilogue;

  const char* name() const { return transposed ? "conv_transpose" : "conv"; }
  /// Refuses an input that does not suit the weights. `channels` counts the channels of all sources together.
  void check(const Tensor& x, Index channels) const;
  /// Whether the plain kernels will not do, since they pad only with zeros and never round to bfloat16.
  bool needs_fused_kernels() const { return geometry.boundaries != Boundaries{} || filter.bf16; }
  /// Returns the shape of the result.
  Shape result_for(const Shape& input) const;
  /// Returns the geometry for the plain kernels, which treat all padding as zeros.
  kernels::conv::Window window() const;
  /// Returns the weights in the type of x.
  Tensor weights_for(const Tensor& x) const;
};

/// Convolves the concatenated channels of one or two sources, fused where that is possible.
TensorWithStats convolve(std::vector<Source> sources, const Convolution& convolution);

/// Convolves in one kernel. The inputs must not be split between ranks.
TensorWithStats convolve(const std::vector<FusedPrologue>& stages, const Convolution& convolution);

/// Convolves with separate ops, which store the convolution's input.
TensorWithStats convolve_unfused(const std::vector<Source>& sources, const Convolution& convolution);

}  // namespace whorl::nn
