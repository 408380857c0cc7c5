// What the ops share: checking operands, and passing a gradient on.
#pragma once

#include <whorl/core/autograd.h>
#include <whorl/core/check.h>

#include <string_view>

namespace whorl::nn {

/// Refuses operands that differ in device or type: nothing is ever moved silently.
void require_alike(std::string_view op, const Tensor& a, const Tensor& b);

void require_same_shape(std::string_view op, const Tensor& a, const Tensor& b);

/// Refuses `values` unless it holds one number for each channel of x.
void require_per_channel(std::string_view op, const Tensor& x, const Tensor& values);

void require_positive(std::string_view op, std::string_view what, const Extent& extent);

/// Adds `contribution` to a gradient, without a copy if it can.
void pass_gradient(const Gradient& to, const Tensor& contribution);

}  // namespace whorl::nn
