#include <whorl/kernels/attention/op.h>
#include <whorl/kernels/rows/op.h>
#include <whorl/nn/ops/arithmetic.h>
#include <whorl/nn/ops/attention.h>
#include <whorl/nn/ops/elementwise.h>
#include <whorl/nn/ops/operands.h>
#include <whorl/nn/ops/reduce.h>
#include <whorl/nn/ops/reduce_steps.h>

namespace whorl::nn {
namespace {

Tensor by_rows(kernels::rows::Kind kind, float epsilon, const Tensor& x) {
  const Tensor y = x.sibling(x.shape());
  kernels::run(kernels::rows::Forward{.kind = kind, .epsilon = epsilon, .x = x, .y = y});
  const Tensor& saved = kind == kernels::rows::Kind::softmax ? y : x;
  return record_by_sample(y, {x}, [kind, epsilon, saved, dx = Gradient(x)](const Tensor& dy) {
    kernels::run(
        kernels::rows::Backward{.kind = kind, .epsilon = epsilon, .saved = saved, .dy = dy, .dx = dx.output()});
  });
}

}  // namespace

Tensor softmax(const Tensor& x) { return by_rows(kernels::rows::Kind::softmax, 0, all_reduce(x)); }

Tensor layer_norm(const Tensor& x, const Tensor& weight, const Tensor& bias, float epsilon) {
  require_per_channel("layer_norm", x, weight);
  require_per_channel("layer_norm", x, bias);
  const Tensor standardized = by_rows(kernels::rows::Kind::standardize, epsilon, all_reduce(x));
  return fuse([&] { return standardized * weight + bias; });
}

Tensor attention(const Tensor& q, const Tensor& k, const Tensor& v, Index heads) {
  require_alike("attention", q, k);
  require_same_shape("attention", k, v);
  require_whole_field("attention", q);
  require_whole_field("attention", k);
  require(q.shape().with_space(k.shape().space()) == k.shape() && volume(k.shape().space()) > 0,
          "attention: queries of shape {} and keys of shape {} may differ only in their cells.", q.shape(), k.shape());
  require(heads > 0 && q.shape().c % heads == 0, "attention: {} heads do not divide {} channels.", heads, q.shape().c);

  const Tensor y = q.sibling(q.shape());
  const Tensor log_sums = q.wide_sibling(q.shape().with_channels(heads));
  const kernels::attention::Problem problem{.heads = heads, .q = q, .k = k, .v = v, .log_sums = log_sums};
  kernels::run(kernels::attention::Forward{.problem = problem, .y = y});
  return record_by_sample(y, {q, k, v}, [problem, q, k, v, y, log_sums](const Tensor& dy) {
    const Tensor dots = log_sums.sibling(log_sums.shape());
    const Shape by_head{.w = dots.size(), .c = problem.width()};
    sum_into(cast(dy, dots.dtype()).alias(by_head) * y.alias(by_head), 1, dots.alias(by_head.with_channels(1)));
    const std::array gradients{q.sibling(q.shape()), k.sibling(k.shape()), v.sibling(v.shape())};
    kernels::run(kernels::attention::Backward{
        .problem = problem, .dy = dy, .dots = dots, .dq = gradients[0], .dk = gradients[1], .dv = gradients[2]});
    pass_gradient(Gradient(q), gradients[0]);
    pass_gradient(Gradient(k), gradients[1]);
    pass_gradient(Gradient(v), gradients[2]);
  });
}

MultiheadAttention::MultiheadAttention(Index channels, Index heads)
    : heads_(heads),
      query_(add_part("query", Linear(channels, channels))),
      key_(add_part("key", Linear(channels, channels, {.bias = false}))),
      value_(add_part("value", Linear(channels, channels))),
      out_(add_part("out", Linear(channels, channels))) {
  require(heads > 0 && channels % heads == 0, "MultiheadAttention: {} heads do not divide {} channels.", heads,
          channels);
}

Tensor MultiheadAttention::attend(const Tensor& x, const Tensor& context) {
  const Tensor q = query_(x);
  const Tensor k = key_(context);
  return out_(attention(q, k, value_(context), heads_));
}

}  // namespace whorl::nn
