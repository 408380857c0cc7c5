// What the ops share: checking operands, and passing a gradient on.
#pragma once

#include <whorl/core/autograd.h>
#include <whorl/core/check.h>
#include <whorl/kernels/activation/op.h>
#include <whorl/nn/ops/activation.h>

#include <string_view>

namespace whorl::nn {

/// Refuses operands on different devices: nothing is ever moved silently. Of two types, one may be bfloat16.
void require_together(std::string_view op, const Tensor& a, const Tensor& b);
/// Refuses any difference in type, too.
void require_alike(std::string_view op, const Tensor& a, const Tensor& b);

void require_same_shape(std::string_view op, const Tensor& a, const Tensor& b);

/// Refuses `values` unless it holds one number for each channel of x.
void require_per_channel(std::string_view op, const Tensor& x, const Tensor& values);

void require_positive(std::string_view op, std::string_view what, const Extent& extent);

kernels::activation::Function function_of(const Activation& activation);

/// Adds `contribution` to a gradient, without a copy if it can.
void pass_gradient(const Gradient& to, const Tensor& contribution);

}  // namespace whorl::nn
