#include <whorl/core/profile.h>
#include <whorl/kernels/conv/op.h>
#include <whorl/kernels/pad/op.h>
#include <whorl/nn/arithmetic.h>
#include <whorl/nn/conv.h>
#include <whorl/nn/fused_steps.h>
#include <whorl/nn/operands.h>
#include <whorl/nn/split.h>

#include <algorithm>
#include <cmath>

namespace whorl::nn {
namespace {

using namespace kernels::conv;
using kernels::run;

void check(std::string_view op, const Tensor& x, const Tensor& weight, Index inputs, const ConvGeometry& geometry) {
  require_together(op, x, weight);
  require(weight.dtype() != DType::bfloat16, "{}: the weights cannot be bfloat16, since their gradient is not.", op);
  require(x.shape().c == inputs, "{}: expected {} channels, but the input has the shape {}.", op, inputs, x.shape());
  require_positive(op, "stride", geometry.stride);
  require(std::ranges::min(geometry.padding.before) >= 0 && std::ranges::min(geometry.padding.after) >= 0,
          "{}: padding cannot be negative.", op);
}

/// The kernels pad with zeros. Other boundaries are padded beforehand, by the pad op.
struct TwoPaddings {
  TwoPaddings(const ConvGeometry& geometry, const Filter& filter)
      : window{.stride = geometry.stride, .tf32 = filter.tf32} {
    for (int axis = 0; axis < 3; ++axis) {
      const bool zeros = geometry.boundaries[axis] == Boundary::zero;
      (zeros ? window.padding : beforehand.before)[axis] = geometry.padding.before[axis];
      beforehand.after[axis] = zeros ? 0 : geometry.padding.after[axis];
    }
  }

  Window window;
  Padding beforehand;
};

/// The transpose of `pad`: adds what lies beyond the edges to the cells that it stands for.
Tensor fold(const Tensor& x, const kernels::pad::Edges& edges, const Shape& shape) {
  if (shape == x.shape()) return x;
  const Tensor y = x.sibling(shape);
  run(kernels::pad::Backward{.edges = edges, .dy = x, .dx = y});
  return record(y, {x}, [edges, dx = Gradient(x)](const Tensor& dy) {
    run(kernels::pad::Forward{.edges = edges, .x = dy, .y = dx.output()});
  });
}

Shape convolved(const Shape& x, const Shape& w, const ConvGeometry& geometry) {
  const Extent size = each_axis([&](int axis) {
    const Index padded = geometry.padding.before[axis] + x.space()[axis] + geometry.padding.after[axis];
    require(padded >= w.space()[axis], "conv: weights of shape {} reach beyond the padded input of shape {}.", w, x);
    return (padded - w.space()[axis]) / geometry.stride[axis] + 1;
  });
  return Shape::of(x.n, size, w.n);
}

/// What the kernels read, in the type of x.
Tensor weights_for(const Tensor& x, const Filter& filter) {
  return x.dtype() == DType::bfloat16 && filter.rounded.defined() ? filter.rounded
                                                                  : cast(filter.values.detached(), x.dtype());
}

void fused_backward(const Window& window, const OpenStage& open, const Tensor& w, const Gradient& dw,
                    const Tensor& dy) {
  namespace fused = kernels::fused;
  const fused::Stage stage = open.stage();
  if (dw && stage.does_nothing()) {
    run(BackwardWeights{.window = window, .x = stage.x, .dy = dy, .dw = dw.output()});
  } else if (dw) {
    run(fused::ConvBackwardWeights{.window = window, .stage = stage, .dy = dy, .dw = dw.output()});
  }
  if (!open.needs_gradient()) return;

  if (stage.does_nothing()) {
    run(BackwardData{.window = window, .dy = dy, .w = w, .dx = Gradient(open.x()).output()});
  } else if (stage.resize == fused::Resize::none) {
    open.backward_from([&](const Output& dz, const Output& sums) {
      run(fused::ConvBackwardData{.window = window, .dy = dy, .w = w, .stage = stage, .dz = dz, .sums = sums});
    });
  } else {
    const Tensor upsampled = dy.sibling(stage.shape());
    run(BackwardData{.window = window, .dy = dy, .w = w, .dx = upsampled});
    open.backward(upsampled);
  }
}

}  // namespace

Tensor conv(const Tensor& x, const Filter& filter, const ConvGeometry& geometry) {
  check("conv", x, filter.values, filter.values.shape().c, geometry);
  if (x.partition()) return split::conv(x, filter, geometry);
  const TwoPaddings paddings(geometry, filter);
  const Tensor input = pad(x, paddings.beforehand, geometry.boundaries);
  const Tensor w = weights_for(x, filter);
  const Tensor y = x.sibling(convolved(x.shape(), w.shape(), geometry));
  run(Forward{.window = paddings.window, .x = input, .w = w, .y = y});
  return record(y, {input, filter.values},
                [window = paddings.window, input, w, dw = Gradient(filter.values)](const Tensor& dy) {
                  if (dw) run(BackwardWeights{.window = window, .x = input, .dy = dy, .dw = dw.output()});
                  if (const Gradient dx(input); dx)
                    run(BackwardData{.window = window, .dy = dy, .w = w, .dx = dx.output()});
                });
}

Tensor conv_transpose(const Tensor& x, const Filter& filter, const ConvGeometry& geometry) {
  check("conv_transpose", x, filter.values, filter.values.shape().n, geometry);
  if (x.partition()) return split::conv_transpose(x, filter, geometry);
  const Tensor w = weights_for(x, filter);
  const Extent size = each_axis([&](int axis) {
    return (x.shape().space()[axis] - 1) * geometry.stride[axis] + w.shape().space()[axis] -
           geometry.padding.before[axis] - geometry.padding.after[axis];
  });
  require_positive("conv_transpose", "size left after the padding", size);
  const TwoPaddings paddings(geometry, filter);
  const Shape shape = Shape::of(x.shape().n, size, w.shape().c);
  const Tensor y = x.sibling(shape.with_space(each_axis(
      [&](int axis) { return paddings.beforehand.before[axis] + size[axis] + paddings.beforehand.after[axis]; })));
  run(BackwardData{.window = paddings.window, .dy = x, .w = w, .dx = y});
  const Tensor unfolded =
      record(y, {x, filter.values}, [window = paddings.window, x, w, dw = Gradient(filter.values)](const Tensor& dy) {
        if (dw) run(BackwardWeights{.window = window, .x = dy, .dy = x, .dw = dw.output()});
        if (const Gradient dx(x); dx) run(Forward{.window = window, .x = dy, .w = w, .y = dx.output()});
      });
  return fold(unfolded, {.before = paddings.beforehand.before, .boundaries = geometry.boundaries}, shape);
}

Measured fused_conv(const Measured& x, const Before& before, const Filter& filter, const ConvGeometry& geometry,
                    const Tensor& bias, const After& after) {
  check("conv", x.values, filter.values, filter.values.shape().c, geometry);
  if (geometry.boundaries != Boundaries{} || !OpenStage::is_possible(x.values, before) ||
      !OpenEnding::is_possible(after)) {
    return finish(conv(prepare(x, before), filter, geometry), bias, after);
  }
  if (before.resize == Resize::max_pool) return fused_conv(prepare(x, before), {}, filter, geometry, bias, after);

  if (x.values.partition()) return split::fused_conv(x, before, filter, geometry, bias, after);
  return convolve(OpenStage(x, before), filter, geometry, bias, after);
}

Measured convolve(const OpenStage& open, const Filter& filter, const ConvGeometry& geometry, const Tensor& bias,
                  const After& after) {
  const Window window = TwoPaddings(geometry, filter).window;
  const Tensor w = weights_for(open.x(), filter);
  const Tensor y = open.x().sibling(convolved(open.stage().shape(), w.shape(), geometry));
  const OpenEnding end(y, bias, after);
  run(kernels::fused::Conv{
      .window = window, .stage = open.stage(), .w = w, .ending = end.ending(), .y = y, .sums = end.sums()});
  const auto backward = [window, kept = open.for_later(), end, w, dw = Gradient(filter.values)](const Tensor& dy) {
    end.backward(dy, [&](const Tensor& gradient) { fused_backward(window, kept.again(), w, dw, gradient); });
  };
  return {record(y, {open.x(), open.norm().weight, open.norm().bias, filter.values, bias, after.residual}, backward),
          end.sums()};
}

Conv::Conv(Index inputs, Index outputs, const ConvOptions& options, bool transposed) : transposed_(transposed) {
  const Extent& kernel = options.kernel;
  require(inputs > 0 && outputs > 0, "Conv: cannot turn {} channels into {}.", inputs, outputs);
  require_positive("Conv", "kernel size", kernel);
  require_positive("Conv", "stride", options.stride);
  const int dimensions = options.dimensions;
  require(dimensions >= 1 && dimensions <= 3 &&
              std::all_of(kernel.begin(), kernel.end() - dimensions, [](Index n) { return n == 1; }),
          "Conv: a kernel of {} does not have {} dimensions.", to_string(kernel), dimensions);

  const Padding same{.before = each_axis([&](int axis) { return (kernel[axis] - 1) / 2; }),
                     .after = each_axis([&](int axis) { return kernel[axis] / 2; })};
  geometry_ = {.stride = options.stride, .padding = options.padding.value_or(same), .boundaries = options.boundaries};

  const auto fan_in = static_cast<float>(inputs * divide_up(volume(kernel), transposed ? volume(options.stride) : 1));
  weight_ =
      &declare("weight", {.shape = transposed ? Shape::of(inputs, kernel, outputs) : Shape::of(outputs, kernel, inputs),
                          .stored_axes = 2 + dimensions,
                          .spread = options.gain * std::sqrt(3 / fan_in)});
  if (options.bias) bias_ = &declare("bias", {.shape = {.c = outputs}});
}

Measured Conv::between(const Before& before, const Measured& x, const After& after) {
  const InLayer in_layer(name());
  const auto rounded = [&](const Tensor& field) {
    return field.defined() && precision() == Precision::bf16 ? cast(field, DType::bfloat16) : field;
  };
  const Measured input(rounded(x.values), x.sums);
  const Filter filter(weight_->value, weight_->rounded, precision() == Precision::tf32);
  const Tensor bias = bias_ != nullptr ? bias_->value : Tensor();
  const After ending{
      .residual = rounded(after.residual), .activation = after.activation, .measure = after.measure && training()};
  if (transposed_) return finish(conv_transpose(prepare(input, before), filter, geometry_), bias, ending);
  return fused_conv(input, before, filter, geometry_, bias, ending);
}

}  // namespace whorl::nn
