#include <whorl/dist/parallel/partition.h>
#include <whorl/nn/ops/norm_steps.h>
#include <whorl/nn/ops/operands.h>

namespace whorl::nn {

using kernels::run;

void check_batch_norm(const Tensor& x, const NormStep& norm) {
  const BatchNormOptions& options = norm.options;
  require_per_channel("batch_norm", x, norm.weight);
  require_per_channel("batch_norm", x, norm.bias);
  if (!options.training || options.running_mean.defined() || options.running_variance.defined()) {
    require_per_channel("batch_norm", x, options.running_mean);
    require_per_channel("batch_norm", x, options.running_variance);
  }
}

Tensor empty_sums(const kernels::norm::Layout& layout, Device device) {
  return Tensor::empty(layout.sums(), device, DType::float64);
}

Tensor moments_of(const Tensor& x, const kernels::norm::Layout& layout) {
  Tensor sums = empty_sums(layout, x.device());
  run(kernels::norm::Moments{.layout = layout, .x = x, .sums = sums});
  return sums;
}

NormStep over_parts(NormStep norm, const Tensor& x) {
  if (x.partition() && !norm.options.communicator) norm.options.communicator = x.partition()->ranks;
  return norm;
}

Tensor statistics_of(const Tensor& x, Tensor sums, const kernels::norm::Layout& layout,
                     const BatchNormOptions& options) {
  if (!options.training) {
    sums = {};
  } else if (!sums.defined()) {
    sums = moments_of(x, layout);
  }
  if (options.training && options.communicator) options.communicator->sum(sums);
  Tensor statistics = x.wide_sibling(layout.pairs());
  run(kernels::norm::Statistics{.layout = layout,
                                .epsilon = options.epsilon,
                                .momentum = is_recomputing() ? 0 : options.momentum,
                                .sums = sums,
                                .running_mean = options.running_mean,
                                .running_variance = options.running_variance,
                                .statistics = statistics});
  return statistics;
}

void pass_to_parameters(const Tensor& sums, const kernels::norm::Layout& layout, const NormStep& norm) {
  for (const Index row : {0, 1}) {
    const Gradient gradient(row == 0 ? norm.bias : norm.weight);
    if (gradient)
      run(kernels::norm::ParameterGradient{.layout = layout, .row = row, .sums = sums, .gradient = gradient.output()});
  }
}

Tensor gradient_means(const Tensor& sums, const kernels::norm::Layout& layout, const NormStep& norm) {
  Tensor means = norm.weight.sibling(layout.pairs());
  if (!norm.options.training) {
    zero(means);  // running statistics do not depend on x
    return means;
  }
  if (norm.options.communicator) norm.options.communicator->sum(sums);
  run(kernels::norm::GradientMeans{.layout = layout, .sums = sums, .weight = norm.weight, .means = means});
  return means;
}

}  // namespace whorl::nn
