#include <whorl/kernels/layout/op.h>
#include <whorl/nn/ops/layout.h>
#include <whorl/nn/ops/operands.h>
#include <whorl/nn/ops/slicing.h>

namespace whorl::nn {

using kernels::run;

namespace {

Tensor transpose_matrices(const Tensor& x, Index rows, Index columns, const Shape& result) {
  if (rows == 1 || columns == 1) return reshape(x, result);
  const Tensor y = x.sibling(result);
  run(kernels::layout::Transpose{.rows = rows, .columns = columns, .x = x, .y = y});
  return record_linear(y, {x}, [rows, columns, dx = Gradient(x)](const Tensor& dy) {
    run(kernels::layout::Transpose{.rows = columns, .columns = rows, .x = dy, .y = dx.output()});
  });
}

/// The gradient of one part of a concatenation.
void pass_channels(const Tensor& dy, Index first, const Gradient& gradient) {
  if (!gradient) return;
  const Output part = gradient.output();
  run(kernels::layout::CopyChannels{.count = part.shape.c, .from = dy, .from_channel = first, .to = part});
}

}  // namespace

Tensor reshape(const Tensor& x, const Shape& shape) {
  require(shape.size() == x.size(), "reshape: {} and {} differ in size.", x.shape(), shape);
  require_same_space("reshape", x, shape);
  return record_linear(x.alias(shape), {x}, [dx = Gradient(x)](const Tensor& dy) { pass_gradient(dx, dy); });
}

Tensor concatenate(const Tensor& a, const Tensor& b) {
  require_alike("concatenate", a, b);
  if (a.placement().is_partial || b.placement().is_partial) return cat({a, b});
  const Index split = a.shape().c;
  require(a.shape() == b.shape().with_channels(split), "concatenate: {} and {} may differ only in channels.", a.shape(),
          b.shape());
  const Tensor y = a.sibling(a.shape().with_channels(split + b.shape().c));
  run(kernels::layout::CopyChannels{.count = split, .from = a, .to = y});
  run(kernels::layout::CopyChannels{.count = b.shape().c, .from = b, .to = y, .to_channel = split});
  return record_by_sample(y, {a, b}, [split, da = Gradient(a), db = Gradient(b)](const Tensor& dy) {
    pass_channels(dy, 0, da);
    pass_channels(dy, split, db);
  });
}

Tensor take_channels(const Tensor& x, Index first, Index count) {
  require(first >= 0 && count > 0 && count <= x.shape().c - first,
          "take_channels: {} has no {} channels from number {} on.", x.shape(), count, first);
  if (count == x.shape().c) return x;
  const Tensor y = x.sibling(x.shape().with_channels(count));
  run(kernels::layout::CopyChannels{.count = count, .from = x, .from_channel = first, .to = y});
  return record_linear(y, {x}, [first, count, dx = Gradient(x)](const Tensor& dy) {
    dx.zero_if_unset();
    run(kernels::layout::CopyChannels{.count = count, .from = dy, .to = dx.output(), .to_channel = first});
  });
}

Tensor regroup_channels(const Tensor& x, Index channels) {
  const Shape& shape = x.shape();
  const Index planes = shape.n * shape.c;
  require(channels > 0 && planes % channels == 0, "regroup_channels: {} cannot be dealt into samples of {} channels.",
          shape, channels);
  const Index cells = volume(shape.space());
  const Tensor apart = transpose_matrices(x, cells, shape.c, Shape::of(planes, shape.space(), 1));
  return transpose_matrices(apart, channels, cells, Shape::of(planes / channels, shape.space(), channels));
}

}  // namespace whorl::nn
