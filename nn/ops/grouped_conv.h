// Convolutions with groups or a dilation. A depthwise one has its own kernels, and the others become plain ones.
#pragma once

#include <whorl/nn/ops/conv.h>

namespace whorl::nn {

/// The operands must have been checked.
Tensor grouped_conv(const Tensor& x, const Filter& filter, const ConvGeometry& geometry);

}  // namespace whorl::nn
