// Ops that rearrange or select values without changing them.
#pragma once

#include <whorl/core/tensor.h>

namespace whorl::nn {

/// Returns the same values in the same order with another shape. The result shares x's memory.
Tensor reshape(const Tensor& x, const Shape& shape);

/// Concatenates two tensors along the channels.
Tensor concatenate(const Tensor& a, const Tensor& b);

/// Returns `count` of x's channels, from `first` on.
Tensor take_channels(const Tensor& x, Index first, Index count);

/// Regroups all samples' channels, in order, into samples of `channels` each, as PyTorch's
/// `reshape(-1, channels, ...)` does.
Tensor regroup_channels(const Tensor& x, Index channels);

}  // namespace whorl::nn
