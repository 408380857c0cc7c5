#include <whorl/kernels/arithmetic/op.h>
#include <whorl/kernels/bias/op.h>
#include <whorl/kernels/matmul/op.h>
#include <whorl/kernels/sum/op.h>
#include <whorl/nn/ops/arithmetic.h>
#include <whorl/nn/ops/expression.h>
#include <whorl/nn/ops/operands.h>
#include <whorl/nn/ops/reduce.h>

namespace whorl::nn {

using kernels::run;
using kernels::arithmetic::Combine;
using kernels::arithmetic::Operation;
using kernels::matmul::Product;

// The models' residual connections come here, so the plainest case keeps a kernel of its own.
Tensor add(const Tensor& a, const Tensor& b) {
  require_same_shape("add", a, b);
  if (is_fusing() || a.placement().is_partial != b.placement().is_partial) return a + b;
  const Tensor y = a.sibling(a.shape());
  run(Combine{.operation = Operation::add, .a = a, .b = b, .y = y});
  return record_linear(y, {a, b}, [da = Gradient(a), db = Gradient(b)](const Tensor& dy) {
    pass_gradient(da, dy);
    pass_gradient(db, dy);
  });
}

Tensor multiply(const Tensor& a, const Tensor& b) {
  require_same_shape("multiply", a, b);
  return a * b;
}

Tensor scale(const Tensor& x, float factor) {
  if (is_fusing()) return x * factor;
  const Tensor y = x.sibling(x.shape());
  run(kernels::arithmetic::Scale{.x = x, .factor = factor, .y = y});
  return record_linear(y, {x}, [factor, dx = Gradient(x)](const Tensor& dy) {
    run(kernels::arithmetic::Scale{.x = dy, .factor = factor, .y = dx.output()});
  });
}

Tensor cast(const Tensor& x, DType dtype) {
  if (x.dtype() == dtype) return x;
  require(x.device().is_cuda() && widened(x.dtype()) == widened(dtype), "cast: cannot turn {} into {} on {}.",
          name_of(x.dtype()), name_of(dtype), to_string(x.device()));
  const Tensor y = Tensor::empty(x.shape(), x.device(), dtype);
  run(kernels::arithmetic::Cast{.x = x, .y = y});
  return record_linear(
      y, {x}, [dx = Gradient(x)](const Tensor& dy) { run(kernels::arithmetic::Cast{.x = dy, .y = dx.output()}); });
}

Tensor add_bias(const Tensor& x, const Tensor& bias) {
  require_per_channel("add_bias", x, bias);
  const Tensor y = x.sibling(x.shape());
  run(kernels::bias::Add{.x = x, .bias = bias, .y = y});
  return record_by_sample(y, {x, bias}, [dx = Gradient(x), dbias = Gradient(bias)](const Tensor& dy) {
    if (dbias) run(kernels::sum::Channels{.x = dy, .sums = dbias.output()});
    pass_gradient(dx, dy);
  });
}

Tensor channel_sums(const Tensor& x) {
  const Tensor sums = x.wide_sibling({.c = x.shape().c});
  run(kernels::sum::Channels{.x = x, .sums = sums});
  return record_placed(
      sums.with_placement(x.placement().summed()), std::array{x},
      [dx = Gradient(x)](const Tensor& dsums) { run(kernels::bias::Add{.bias = dsums, .y = dx.output()}); });
}

Tensor matmul(const Tensor& a, const Tensor& b) {
  require_together("matmul", a, b);
  if (a.dtype() == DType::bfloat16 || b.dtype() == DType::bfloat16)
    return matmul(cast(a, DType::float32), cast(b, DType::float32));
  require(a.shape().c == b.shape().cells(), "matmul: the first matrix has {} columns, but the second has {} rows.",
          a.shape().c, b.shape().cells());
  const Tensor c = a.sibling(a.shape().with_channels(b.shape().c));
  run(Product{.a = a, .b = b, .c = c});
  return record_by_sample(c, {a, b}, [a, b](const Tensor& dc) {
    if (const Gradient db(b); db) run(Product{.a = a, .transpose_a = true, .b = dc, .c = db.output()});
    if (const Gradient da(a); da) run(Product{.a = dc, .b = b, .transpose_b = true, .c = da.output()});
  });
}

Tensor bmm(const Tensor& a, const Tensor& b) {
  require_together("bmm", a, b);
  require_whole_field("bmm", b);
  require(a.shape().n == b.shape().n && a.shape().c == volume(b.shape().space()),
          "bmm: the shapes {} and {} must have the same samples, and the first a channel for each cell of the second.",
          a.shape(), b.shape());
  const Tensor c = a.sibling(a.shape().with_channels(b.shape().c));
  const Index n = a.shape().n;
  run(Product{.a = a, .b = b, .c = c, .batches = n});
  return record_by_sample(c, {a, b}, [a, b, n](const Tensor& dc) {
    if (const Gradient db(b); db) run(Product{.a = a, .transpose_a = true, .b = dc, .c = db.output(), .batches = n});
    if (const Gradient da(a); da) run(Product{.a = dc, .b = b, .transpose_b = true, .c = da.output(), .batches = n});
  });
}

void fill(const Tensor& x, float value) { run(kernels::arithmetic::Fill{.value = value, .y = x}); }

}  // namespace whorl::nn
