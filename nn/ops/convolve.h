// A convolution with all that is fused into it, in either direction. The functions and layers of conv.h end here.
#pragma once

#include <whorl/nn/ops/conv.h>
#include <whorl/nn/ops/fused_steps.h>

#include <vector>

namespace whorl::nn {

struct Convolution {
  Filter filter;
  ConvGeometry geometry;
  bool transposed = false;
  Tensor bias;
  Epilogue after;

  const char* name() const { return transposed ? "conv_transpose" : "conv"; }
  /// Refuses an input that does not suit the weights. `channels` are those of all its sources.
  void check(const Tensor& x, Index channels) const;
  /// The plain kernels pad with zeros, and never round to bfloat16.
  bool needs_fused_kernels() const { return geometry.boundaries != Boundaries{} || filter.bf16; }
  Shape result_for(const Shape& input) const;
  /// With zero padding along every axis.
  kernels::conv::Window window() const;
  /// What the kernels read, in the type of x.
  Tensor weights_for(const Tensor& x) const;
};

/// The input is the channels of one or two sources.
Measured convolve(std::vector<Source> sources, const Convolution& convolution);

/// The same in one kernel, on fields that no other rank shares.
Measured convolve(const std::vector<OpenStage>& stages, const Convolution& convolution);

/// The same as separate ops, with the input stored.
Measured convolve_unfused(const std::vector<Source>& sources, const Convolution& convolution);

}  // namespace whorl::nn
