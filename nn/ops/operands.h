// Helpers for writing ops: checking operands, and accumulating a gradient.
#pragma once

#include <whorl/core/autograd.h>
#include <whorl/core/check.h>
#include <whorl/kernels/activation/op.h>
#include <whorl/nn/ops/activation.h>

#include <string_view>

namespace whorl::nn {

/// Refuses operands on different devices: nothing is ever moved silently. Their types must match too, except that
/// bfloat16 may meet float32.
void require_together(std::string_view op, const Tensor& a, const Tensor& b);
/// Refuses operands that differ in device or type.
void require_alike(std::string_view op, const Tensor& a, const Tensor& b);

/// Refuses operands that differ in device, type or shape.
void require_same_shape(std::string_view op, const Tensor& a, const Tensor& b);

/// Refuses `values` unless it holds one number for each channel of x.
void require_per_channel(std::string_view op, const Tensor& x, const Tensor& values);

/// Refuses a field that ranks have split between them.
void require_whole_field(std::string_view op, const Tensor& x);
/// Refuses a part of a batch whose samples a reshape has moved, since the op would mix only this rank's.
void require_samples_along_n(std::string_view op, const Tensor& x);
/// Refuses to give such a field another size in space.
void require_same_space(std::string_view op, const Tensor& x, const Shape& shape);

void require_positive(std::string_view op, std::string_view what, const Extent& extent);

kernels::activation::Function function_of(const Activation& activation);

/// Adds `contribution` to a gradient, without a copy if it can.
void pass_gradient(const Gradient& to, const Tensor& contribution);

}  // namespace whorl::nn
