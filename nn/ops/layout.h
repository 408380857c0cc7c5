#pragma once

#include <whorl/core/tensor.h>

namespace whorl::nn {

/// The same values in the same order, sharing memory.
Tensor reshape(const Tensor& x, const Shape& shape);

/// Joins the channels of two fields.
Tensor concatenate(const Tensor& a, const Tensor& b);

/// `count` of a field's channels, from `first` on.
Tensor take_channels(const Tensor& x, Index first, Index count);

/// Deals all samples' channels, in order, into samples of `channels` each: PyTorch's `reshape(-1, channels, ...)`.
Tensor regroup_channels(const Tensor& x, Index channels);

}  // namespace whorl::nn
