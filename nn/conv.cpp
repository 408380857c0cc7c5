#include <whorl/kernels/conv/op.h>
#include <whorl/kernels/pad/op.h>
#include <whorl/nn/arithmetic.h>
#include <whorl/nn/conv.h>
#include <whorl/nn/operands.h>

#include <algorithm>
#include <cmath>

namespace whorl::nn {
namespace {

using namespace kernels::conv;
using kernels::run;

void check(std::string_view op, const Tensor& x, const Tensor& weight, Index inputs, const ConvGeometry& geometry) {
  require_alike(op, x, weight);
  require(x.shape().c == inputs, "{}: expected {} channels, but the input has the shape {}.", op, inputs, x.shape());
  require_positive(op, "stride", geometry.stride);
  require(std::ranges::min(geometry.padding.before) >= 0 && std::ranges::min(geometry.padding.after) >= 0,
          "{}: padding cannot be negative.", op);
}

/// The kernels pad with zeros. Other boundaries are padded beforehand, by the pad op.
struct SplitPadding {
  explicit SplitPadding(const ConvGeometry& geometry) : window{.stride = geometry.stride} {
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

}  // namespace

Tensor conv(const Tensor& x, const Tensor& weight, const ConvGeometry& geometry) {
  check("conv", x, weight, weight.shape().c, geometry);
  const Extent size = each_axis([&](int axis) {
    const Index padded = geometry.padding.before[axis] + x.shape().space()[axis] + geometry.padding.after[axis];
    const Index kernel = weight.shape().space()[axis];
    require(padded >= kernel, "conv: weights of shape {} reach beyond the padded input of shape {}.", weight.shape(),
            x.shape());
    return (padded - kernel) / geometry.stride[axis] + 1;
  });

  const SplitPadding split(geometry);
  const Tensor input = pad(x, split.beforehand, geometry.boundaries);
  const Tensor y = x.sibling(Shape::of(x.shape().n, size, weight.shape().n));
  run(Forward{.window = split.window, .x = input, .w = weight, .y = y});
  return record(y, {input, weight}, [window = split.window, input, weight](const Tensor& dy) {
    if (const Gradient dw(weight); dw) run(BackwardWeights{.window = window, .x = input, .dy = dy, .dw = dw.output()});
    if (const Gradient dx(input); dx) run(BackwardData{.window = window, .dy = dy, .w = weight, .dx = dx.output()});
  });
}

Tensor conv_transpose(const Tensor& x, const Tensor& weight, const ConvGeometry& geometry) {
  check("conv_transpose", x, weight, weight.shape().n, geometry);
  const Extent size = each_axis([&](int axis) {
    return (x.shape().space()[axis] - 1) * geometry.stride[axis] + weight.shape().space()[axis] -
           geometry.padding.before[axis] - geometry.padding.after[axis];
  });
  require_positive("conv_transpose", "size left after the padding", size);

  const SplitPadding split(geometry);
  const Shape shape = Shape::of(x.shape().n, size, weight.shape().c);
  const Tensor y = x.sibling(shape.with_space(
      each_axis([&](int axis) { return split.beforehand.before[axis] + size[axis] + split.beforehand.after[axis]; })));
  run(BackwardData{.window = split.window, .dy = x, .w = weight, .dx = y});
  const Tensor unfolded = record(y, {x, weight}, [window = split.window, x, weight](const Tensor& dy) {
    if (const Gradient dw(weight); dw) run(BackwardWeights{.window = window, .x = dy, .dy = x, .dw = dw.output()});
    if (const Gradient dx(x); dx) run(Forward{.window = window, .x = dy, .w = weight, .y = dx.output()});
  });
  return fold(unfolded, {.before = split.beforehand.before, .boundaries = geometry.boundaries}, shape);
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

Tensor Conv::forward(const Tensor& x) {
  const Tensor y = (transposed_ ? conv_transpose : conv)(x, weight_->value, geometry_);
  return bias_ != nullptr ? add_bias(y, bias_->value) : y;
}

}  // namespace whorl::nn
