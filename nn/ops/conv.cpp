#include <whorl/core/profile.h>
#include <whorl/kernels/conv/op.h>
#include <whorl/kernels/pad/op.h>
#include <whorl/nn/ops/arithmetic.h>
#include <whorl/nn/ops/conv.h>
#include <whorl/nn/ops/convolve.h>
#include <whorl/nn/ops/fusion.h>
#include <whorl/nn/ops/grouped_conv.h>
#include <whorl/nn/ops/layout.h>
#include <whorl/nn/ops/operands.h>
#include <whorl/nn/ops/split.h>

#include <algorithm>
#include <cmath>
#include <utility>

namespace whorl::nn {
namespace {

using kernels::run;

/// The plain kernels pad with zeros. Unfused, the other boundaries are padded beforehand, by the pad op.
struct TwoPaddings {
  explicit TwoPaddings(const Convolution& convolution) : window(convolution.window()) {
    const ConvGeometry& geometry = convolution.geometry;
    for (int axis = 0; axis < 3; ++axis) {
      const bool zeros = geometry.boundaries[axis] == Boundary::zero;
      beforehand.before[axis] = zeros ? 0 : std::exchange(window.padding[axis], 0);
      beforehand.after[axis] = zeros ? 0 : geometry.padding.after[axis];
    }
  }

  kernels::conv::Window window;
  Padding beforehand;
};

/// The transpose of `pad`: adds what lies beyond the edges to the cells that it stands for.
Tensor fold(const Tensor& x, const kernels::pad::Edges& edges, const Shape& shape) {
  if (shape == x.shape()) return x;
  const Tensor y = x.sibling(shape);
  run(kernels::pad::Backward{.edges = edges, .dy = x, .dx = y});
  return record_by_sample(y, {x}, [edges, dx = Gradient(x)](const Tensor& dy) {
    run(kernels::pad::Forward{.edges = edges, .x = dy, .y = dx.output()});
  });
}

/// The weights of two convolutions, as those of one whose input has the channels of both.
Tensor joined_weights(const Tensor& a, const Tensor& b, bool transposed) {
  if (!transposed) return concatenate(a, b);
  const Tensor flat = concatenate(reshape(a, {.c = a.size()}), reshape(b, {.c = b.size()}));
  return reshape(flat, a.shape().with_samples(a.shape().n + b.shape().n));
}

}  // namespace

Tensor conv(const Tensor& x, const Filter& filter, const ConvGeometry& geometry) {
  const Convolution convolution{.filter = filter, .geometry = geometry};
  convolution.check(x, x.shape().c);
  if (!geometry.is_plain()) return grouped_conv(x, filter, geometry);
  if (x.partition()) return split_domain::conv(x, filter, geometry);
  if (convolution.needs_fused_kernels() && fuses(x)) return convolve({FusedPrologue(x, {})}, convolution).values;
  const TwoPaddings paddings(convolution);
  const Tensor input = pad(x, paddings.beforehand, geometry.boundaries);
  const Tensor w = convolution.weights_for(x);
  const Tensor y = x.sibling(convolution.result_for(x.shape()));
  run(kernels::conv::Forward{.window = paddings.window, .x = input, .w = w, .y = y});
  return record_by_sample(
      y, {input, filter.values}, [window = paddings.window, input, w, dw = Gradient(filter.values)](const Tensor& dy) {
        if (dw) run(kernels::conv::BackwardWeights{.window = window, .x = input, .dy = dy, .dw = dw.output()});
        if (const Gradient dx(input); dx)
          run(kernels::conv::BackwardData{.window = window, .dy = dy, .w = w, .dx = dx.output()});
      });
}

Tensor conv_transpose(const Tensor& x, const Filter& filter, const ConvGeometry& geometry) {
  const Convolution convolution{.filter = filter, .geometry = geometry, .transposed = true};
  convolution.check(x, x.shape().c);
  if (x.partition()) return split_domain::conv_transpose(x, filter, geometry);
  if (convolution.needs_fused_kernels() && fuses(x, geometry.stride))
    return convolve({FusedPrologue(x, {})}, convolution).values;
  const TwoPaddings paddings(convolution);
  const Tensor w = convolution.weights_for(x);
  const Shape shape = convolution.result_for(x.shape());
  const Tensor y = x.sibling(shape.with_space(each_axis([&](int axis) {
    return paddings.beforehand.before[axis] + shape.space()[axis] + paddings.beforehand.after[axis];
  })));
  run(kernels::conv::BackwardData{.window = paddings.window, .dy = x, .w = w, .dx = y});
  const Tensor unfolded = record_by_sample(
      y, {x, filter.values}, [window = paddings.window, x, w, dw = Gradient(filter.values)](const Tensor& dy) {
        if (dw) run(kernels::conv::BackwardWeights{.window = window, .x = dy, .dy = x, .dw = dw.output()});
        if (const Gradient dx(x); dx) run(kernels::conv::Forward{.window = window, .x = dy, .w = w, .y = dx.output()});
      });
  return fold(unfolded, {.before = paddings.beforehand.before, .boundaries = geometry.boundaries}, shape);
}

TensorWithStats fused_conv(const TensorWithStats& x, const Prologue& prologue, const Filter& filter,
                           const ConvGeometry& geometry, const Tensor& bias, const Epilogue& epilogue) {
  return convolve({Source{x, prologue}}, {.filter = filter, .geometry = geometry, .bias = bias, .epilogue = epilogue});
}

Conv::Conv(Index inputs, Index outputs, const ConvOptions& options, bool transposed, bool stores_kernel_axes)
    : transposed_(transposed) {
  const Extent& kernel = options.kernel;
  require(inputs > 0 && outputs > 0, "Conv: cannot turn {} channels into {}.", inputs, outputs);
  require_positive("Conv", "kernel size", kernel);
  require_positive("Conv", "stride", options.stride);
  require_positive("Conv", "dilation", options.dilation);
  const Index groups = options.groups;
  require(groups > 0 && inputs % groups == 0 && outputs % groups == 0,
          "Conv: {} groups do not divide {} inputs and {} outputs.", groups, inputs, outputs);
  const int dimensions = options.dimensions;
  require(dimensions >= 1 && dimensions <= 3 &&
              std::all_of(kernel.begin(), kernel.end() - dimensions, [](Index n) { return n == 1; }),
          "Conv: a kernel of {} does not have {} dimensions.", to_string(kernel), dimensions);

  const Padding same{
      .before = each_axis([&](int axis) { return (kernel[axis] - 1) * options.dilation[axis] / 2; }),
      .after = each_axis([&](int axis) { return divide_up((kernel[axis] - 1) * options.dilation[axis], 2); })};
  geometry_ = {.stride = options.stride,
               .padding = options.padding.value_or(same),
               .boundaries = options.boundaries,
               .dilation = options.dilation,
               .groups = groups};

  const Index group_inputs = inputs / groups;
  const auto fan_in =
      static_cast<float>(group_inputs * divide_up(volume(kernel), transposed ? volume(options.stride) : 1));
  weight_ = &declare(
      "weight", {.shape = transposed ? Shape::of(inputs, kernel, outputs) : Shape::of(outputs, kernel, group_inputs),
                 .stored_axes = 2 + (stores_kernel_axes ? dimensions : 0),
                 .spread = options.gain * std::sqrt(3 / fan_in)});
  if (options.bias) bias_ = &declare("bias", {.shape = {.c = outputs}});
}

TensorWithStats Conv::between(const Prologue& prologue, const TensorWithStats& x, const Epilogue& epilogue) {
  const LayerScope in_layer(name());
  return apply({Source{x, prologue}}, {weight_->value, weight_->rounded}, bias(), epilogue);
}

TensorWithStats Conv::joining(const Source& first, const Source& second, const Epilogue& epilogue) {
  const LayerScope in_layer(name());
  return apply({first, second}, {weight_->value, weight_->rounded}, bias(), epilogue);
}

Tensor Conv::plus(const Source& input, const Conv& other, const Source& other_input) {
  const LayerScope in_layer(name());
  const auto all_but_inputs = [](const Conv& layer) {
    const auto& [stride, padding, boundaries, dilation, groups] = layer.geometry_;
    const Shape& w = layer.weight_->shape;
    return std::tuple(layer.transposed_, layer.transposed_ ? w.with_samples(1) : w.with_channels(1), stride,
                      padding.before, padding.after, boundaries, dilation, groups);
  };
  require(all_but_inputs(*this) == all_but_inputs(other), "plus: the layers may differ only in their input channels.");
  require(geometry_.groups == 1, "plus: the layers cannot have groups.");
  const Shape& w = weight_->shape;
  require(input.x.values.shape().c == (transposed_ ? w.n : w.c), "plus: weights of shape {} do not suit the input {}.",
          w, input.x.values.shape());
  require_together("plus", weight_->value, other.weight_->value);
  Tensor biases = bias_ != nullptr ? bias() : other.bias();
  if (bias_ != nullptr && other.bias_ != nullptr) biases = add(biases, other.bias());
  return apply({input, other_input}, joined_weights(weight_->value, other.weight_->value, transposed_), biases, {})
      .values;
}

TensorWithStats Conv::apply(std::vector<Source> sources, Filter filter, const Tensor& bias, Epilogue epilogue) const {
  const bool rounds_fields = field_type(precision(), filter.values.device()) == DType::bfloat16;
  filter.tf32 = precision() == Precision::tf32;
  filter.bf16 = precision() == Precision::bf16 && !rounds_fields;
  if (rounds_fields) {
    for (Source& source : sources) source.x.values = cast(source.x.values, DType::bfloat16);
    if (epilogue.residual.defined()) epilogue.residual = cast(epilogue.residual, DType::bfloat16);
  }
  epilogue.measure &= training();
  return convolve(
      std::move(sources),
      {.filter = filter, .geometry = geometry_, .transposed = transposed_, .bias = bias, .epilogue = epilogue});
}

}  // namespace whorl::nn
