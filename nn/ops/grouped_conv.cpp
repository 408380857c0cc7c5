#include <whorl/kernels/depthwise/op.h>
#include <whorl/nn/ops/grouped_conv.h>
#include <whorl/nn/ops/layout.h>
#include <whorl/nn/ops/operands.h>
#include <whorl/nn/ops/reduce.h>
#include <whorl/nn/ops/slicing.h>
#include <whorl/nn/ops/strided.h>

namespace whorl::nn {
namespace {

/// Returns the distance from a dilated filter's first tap to its last.
Extent span_of(const Extent& taps, const Extent& dilation) {
  return each_axis([&](int axis) { return (taps[axis] - 1) * dilation[axis]; });
}

/// The weights have the shape (1, depth, height, width, channels).
Tensor depthwise_conv(const Tensor& x, const Tensor& w, const kernels::depthwise::Window& window, const Extent& size) {
  const Tensor y = x.sibling(x.shape().with_space(size));
  kernels::run(kernels::depthwise::Forward{.window = window, .x = x, .w = w, .y = y});
  return record_by_sample(y, {x, w}, [window, x, w](const Tensor& dy) {
    if (const Gradient dw(w); dw)
      kernels::run(kernels::depthwise::BackwardWeights{.window = window, .x = x, .dy = dy, .dw = dw.output()});
    const Gradient dx(x);
    if (!dx) return;
    // With dy spread out by the stride and padded, the gradient is a convolution too.
    const Extent span = span_of(w.shape().space(), window.dilation);
    const Shape shape = x.shape().with_space(each_axis([&](int axis) { return x.shape().space()[axis] + span[axis]; }));
    const Tensor spread = Tensor::zeros(shape, dy.device(), dy.dtype());
    const auto [z, y, along] = window.stride;
    kernels::run(kernels::strided::Copy{
        .layout = box_in(shape, dy.shape(), {0, span[0], span[1], span[2], 0}, {1, z, y, along, 1}),
        .scatters = true,
        .from = dy,
        .to = spread});
    kernels::run(kernels::depthwise::Forward{
        .window = {.dilation = window.dilation}, .flipped = true, .x = spread, .w = w, .y = dx.output()});
  });
}

/// Space to batch: the cells that a dilated filter joins become a sample of their own.
Tensor dilated_conv(const Tensor& x, const Filter& filter, const ConvGeometry& geometry, const Extent& size) {
  const auto [dz, dy, dx] = geometry.dilation;
  const Extent extent = x.shape().space();
  const Extent coarse = each_axis([&](int axis) { return divide_up(extent[axis], geometry.dilation[axis]); });
  const Tensor even =
      pad(x, {.after = each_axis([&](int axis) { return coarse[axis] * geometry.dilation[axis] - extent[axis]; })});
  const Index n = x.shape().n;
  const Tensor phases = gather_view(
      even, permutation_of({n, coarse[0], dz, coarse[1], dy, coarse[2], dx, x.shape().c}, {0, 2, 4, 6, 1, 3, 5, 7}),
      Shape::of(n * dz * dy * dx, coarse, x.shape().c));
  const Tensor y = conv(phases, filter, {.groups = geometry.groups});
  const auto [samples, d, h, w, c] = y.shape();
  const Tensor dense = gather_view(y, permutation_of({n, dz, dy, dx, d, h, w, c}, {0, 4, 1, 5, 2, 6, 3, 7}),
                                   {.n = n, .d = d * dz, .h = h * dy, .w = w * dx, .c = c});
  const Shape shape = Shape::of(n, size, c);
  const Extent& stride = geometry.stride;
  return shape == dense.shape()
             ? dense
             : gather_view(dense, box_in(dense.shape(), shape, {}, {1, stride[0], stride[1], stride[2], 1}), shape);
}

Tensor conv_by_groups(const Tensor& x, const Filter& filter, const ConvGeometry& geometry) {
  const Index inputs = filter.values.shape().c;
  const Index outputs = filter.values.shape().n / geometry.groups;
  std::vector<Tensor> results;
  for (Index group = 0; group < geometry.groups; ++group) {
    Filter own(narrow(filter.values, Axis::n, group * outputs, outputs), {}, filter.tf32);
    own.bf16 = filter.bf16;
    results.push_back(conv(take_channels(x, group * inputs, inputs), own, {.stride = geometry.stride}));
  }
  return cat(results);
}

}  // namespace

Tensor grouped_conv(const Tensor& x, const Filter& filter, const ConvGeometry& geometry) {
  require_whole_field("conv with groups or a dilation", x);
  const Shape& w = filter.values.shape();
  const Tensor padded = pad(x, geometry.padding, geometry.boundaries);
  const Extent span = span_of(w.space(), geometry.dilation);
  const Extent size = each_axis([&](int axis) {
    require(padded.shape().space()[axis] > span[axis],
            "conv: a filter of {} with a dilation of {} is larger than the padded input {}.", to_string(w.space()),
            to_string(geometry.dilation), padded.shape());
    return divide_up(padded.shape().space()[axis] - span[axis], geometry.stride[axis]);
  });
  if (w.c > 1 || geometry.groups == 1)
    return geometry.dilation != cube(3, 1) ? dilated_conv(padded, filter, geometry, size)
                                           : conv_by_groups(padded, filter, geometry);

  const Shape& shape = padded.shape();
  const Shape copies{.w = shape.size(), .c = w.n / shape.c};  // of each channel, one for each of its filters
  const Tensor input =
      copies.c == 1 ? padded
                    : reshape(expand(reshape(padded, copies.with_channels(1)), copies), shape.with_channels(w.n));
  const Tensor by_tap =
      gather_view(filter.values, permutation_of({w.n, volume(w.space())}, {1, 0}), Shape::of(1, w.space(), w.n));
  return depthwise_conv(input, by_tap, {.stride = geometry.stride, .dilation = geometry.dilation}, size);
}

}  // namespace whorl::nn
