#include <whorl/nn/ops/norm_steps.h>
#include <whorl/nn/ops/operands.h>

namespace whorl::nn {
namespace {

using kernels::run;

Tensor normalize(const Tensor& x, const kernels::norm::Layout& layout, const NormStep& asked) {
  const NormStep norm = over_parts(asked, x);
  const Tensor statistics = statistics_of(x, {}, layout, norm.options);
  const Tensor y = x.sibling(x.shape());
  run(kernels::norm::Apply{
      .layout = layout, .x = x, .statistics = statistics, .weight = norm.weight, .bias = norm.bias, .y = y});
  return record_by_sample(y, {x, norm.weight, norm.bias}, [layout, norm, x, statistics](const Tensor& dy) {
    const Tensor sums = empty_sums(layout, x.device());
    run(kernels::norm::GradientMoments{.layout = layout, .x = x, .statistics = statistics, .dy = dy, .sums = sums});
    pass_to_parameters(sums, layout, norm);
    const Gradient dx(x);
    if (!dx) return;
    const Tensor means = gradient_means(sums, layout, norm);
    run(kernels::norm::ApplyBackward{.layout = layout,
                                     .x = x,
                                     .statistics = statistics,
                                     .weight = norm.weight,
                                     .means = means,
                                     .dy = dy,
                                     .dx = dx.output()});
  });
}

}  // namespace

Tensor batch_norm(const Tensor& x, const Tensor& weight, const Tensor& bias, const BatchNormOptions& options) {
  const NormStep norm{weight, bias, options};
  check_batch_norm(x, norm);
  return normalize(x, batch_layout(x.shape().c), norm);
}

Tensor group_norm(const Tensor& x, Index groups, const Tensor& weight, const Tensor& bias, double epsilon) {
  require_per_channel("group_norm", x, weight);
  require_per_channel("group_norm", x, bias);
  require(groups > 0 && x.shape().c % groups == 0, "group_norm: {} channels do not form {} equal groups.", x.shape().c,
          groups);
  return normalize(x, {.sets = x.shape().n, .channels = x.shape().c, .groups = groups},
                   {weight, bias, {.epsilon = epsilon}});
}

BatchNorm::BatchNorm(Index channels)
    : weight_(declare("weight", {.shape = {.c = channels}, .centre = 1})),
      bias_(declare("bias", {.shape = {.c = channels}})),
      running_mean_(declare("running_mean", {.shape = {.c = channels}, .learned = false})),
      running_variance_(declare("running_var", {.shape = {.c = channels}, .centre = 1, .learned = false})) {}

NormStep BatchNorm::step() const {
  return {weight_.value,
          bias_.value,
          {.running_mean = running_mean_.value,
           .running_variance = running_variance_.value,
           .training = training(),
           .communicator = statistics_communicator()}};
}

Tensor BatchNorm::forward(const Tensor& x) { return batch_norm(x, weight_.value, bias_.value, step().options); }

GroupNorm::GroupNorm(Index groups, Index channels)
    : groups_(groups),
      weight_(declare("weight", {.shape = {.c = channels}, .centre = 1})),
      bias_(declare("bias", {.shape = {.c = channels}})) {}

Tensor GroupNorm::forward(const Tensor& x) { return group_norm(x, groups_, weight_.value, bias_.value); }

}  // namespace whorl::nn
