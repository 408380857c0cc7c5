#include <whorl/kernels/norm/op.h>
#include <whorl/nn/norm.h>
#include <whorl/nn/operands.h>

namespace whorl::nn {
namespace {

using namespace kernels::norm;
using kernels::run;

Tensor empty_sums(const Layout& layout, const Tensor& x) {
  return Tensor::empty(layout.sums(), x.device(), DType::float64);
}

Tensor statistics_of(const Tensor& x, const Layout& layout, const BatchNormOptions& options) {
  Tensor sums;
  if (options.training) {
    sums = empty_sums(layout, x);
    run(Moments{.layout = layout, .x = x, .sums = sums});
    if (options.communicator) options.communicator->sum(sums);
  }
  Tensor statistics = x.sibling(layout.pairs());
  run(Statistics{.layout = layout,
                 .epsilon = options.epsilon,
                 .momentum = options.momentum,
                 .sums = sums,
                 .running_mean = options.running_mean,
                 .running_variance = options.running_variance,
                 .statistics = statistics});
  return statistics;
}

Tensor normalize(const Tensor& x, const Tensor& weight, const Tensor& bias, const Layout& layout,
                 const BatchNormOptions& options) {
  const Tensor statistics = statistics_of(x, layout, options);
  const Tensor y = x.sibling(x.shape());
  run(Apply{.layout = layout, .x = x, .statistics = statistics, .weight = weight, .bias = bias, .y = y});

  return record(y, {x, weight, bias},
                [layout, options, x, statistics, weight, dbias = Gradient(bias)](const Tensor& dy) {
                  const Tensor sums = empty_sums(layout, x);
                  run(GradientMoments{.layout = layout, .x = x, .statistics = statistics, .dy = dy, .sums = sums});
                  // From this rank's sums: like every parameter's gradient, they are added over the ranks later.
                  if (dbias)
                    run(ParameterGradient{.layout = layout, .row = 0, .sums = sums, .gradient = dbias.output()});
                  if (const Gradient dw(weight); dw)
                    run(ParameterGradient{.layout = layout, .row = 1, .sums = sums, .gradient = dw.output()});
                  const Gradient dx(x);
                  if (!dx) return;

                  const Tensor means = x.sibling(layout.pairs());
                  if (options.training) {
                    if (options.communicator) options.communicator->sum(sums);
                    run(GradientMeans{.layout = layout, .sums = sums, .weight = weight, .means = means});
                  } else {
                    zero(means);  // running statistics do not depend on x
                  }
                  run(ApplyBackward{.layout = layout,
                                    .x = x,
                                    .statistics = statistics,
                                    .weight = weight,
                                    .means = means,
                                    .dy = dy,
                                    .dx = dx.output()});
                });
}

}  // namespace

Tensor batch_norm(const Tensor& x, const Tensor& weight, const Tensor& bias, const BatchNormOptions& options) {
  require_per_channel("batch_norm", x, weight);
  require_per_channel("batch_norm", x, bias);
  if (!options.training || options.running_mean.defined() || options.running_variance.defined()) {
    require_per_channel("batch_norm", x, options.running_mean);
    require_per_channel("batch_norm", x, options.running_variance);
  }
  return normalize(x, weight, bias, {.sets = 1, .channels = x.shape().c, .groups = x.shape().c}, options);
}

Tensor group_norm(const Tensor& x, Index groups, const Tensor& weight, const Tensor& bias, double epsilon) {
  require_per_channel("group_norm", x, weight);
  require_per_channel("group_norm", x, bias);
  require(groups > 0 && x.shape().c % groups == 0, "group_norm: {} channels do not form {} equal groups.", x.shape().c,
          groups);
  return normalize(x, weight, bias, {.sets = x.shape().n, .channels = x.shape().c, .groups = groups},
                   {.epsilon = epsilon});
}

BatchNorm::BatchNorm(Index channels)
    : weight_(declare("weight", {.shape = {.c = channels}, .centre = 1})),
      bias_(declare("bias", {.shape = {.c = channels}})),
      running_mean_(declare("running_mean", {.shape = {.c = channels}, .learned = false})),
      running_variance_(declare("running_var", {.shape = {.c = channels}, .centre = 1, .learned = false})) {}

Tensor BatchNorm::forward(const Tensor& x) {
  return batch_norm(x, weight_.value, bias_.value,
                    {.running_mean = running_mean_.value,
                     .running_variance = running_variance_.value,
                     .training = training(),
                     .communicator = statistics_communicator()});
}

GroupNorm::GroupNorm(Index groups, Index channels)
    : groups_(groups),
      weight_(declare("weight", {.shape = {.c = channels}, .centre = 1})),
      bias_(declare("bias", {.shape = {.c = channels}})) {}

Tensor GroupNorm::forward(const Tensor& x) { return group_norm(x, groups_, weight_.value, bias_.value); }

}  // namespace whorl::nn
