#include <whorl/kernels/arithmetic/op.h>
#include <whorl/kernels/optimizer/op.h>
#include <whorl/kernels/sum/op.h>
#include <whorl/nn/arithmetic.h>
#include <whorl/nn/optimizer.h>

namespace whorl::nn {

using kernels::run;

Optimizer::Optimizer(Parameters parameters, float rate, float clip)
    : parameters_(std::move(parameters)),
      gradients_(parameters_.gradients()),
      base_rate_(rate),
      clip_(clip),
      learning_rate_(parameters_.values().sibling({})),
      step_(parameters_.values().sibling({})) {
  set_learning_rate(rate);
  set_steps_taken(0);
}

Tensor Optimizer::keep(const std::string& name) {
  return state_[name] = Tensor::zeros(parameters_.values().shape(), parameters_.values().device());
}

void Optimizer::set_learning_rate(float rate) { fill(learning_rate_, rate); }

// A float stops counting at 2^24, long after Adam's corrections have faded.
void Optimizer::set_steps_taken(Index steps) { fill(step_, static_cast<float>(steps)); }

void Optimizer::step() {
  for (const auto& entry : gradients_.entries) {
    entry.gradient.zero_if_unset();
    entry.gradient.reset();
  }
  if (clip_ > 0) {
    const Tensor squared_norm = step_.sibling({});
    run(kernels::sum::Channels{.x = gradients_.buffer, .squared = true, .sums = squared_norm});
    run(kernels::optimizer::Clip{.max_norm = clip_, .squared_norm = squared_norm, .gradients = gradients_.buffer});
  }
  run(kernels::arithmetic::Fill{.value = 1, .y = {step_.view(), /*accumulate=*/true}});
  update(gradients_.buffer, learning_rate_, step_);
}

Sgd::Sgd(const Parameters& parameters, const SgdOptions& options)
    : Optimizer(parameters, options.lr, options.clip), options_(options), velocity_(keep("velocity")) {}

void Sgd::update(const Tensor& gradients, const Tensor& learning_rate, const Tensor& /*step*/) {
  run(kernels::optimizer::Sgd{.momentum = options_.momentum,
                              .weight_decay = options_.weight_decay,
                              .learning_rate = learning_rate,
                              .gradients = gradients,
                              .velocity = velocity_,
                              .weights = parameters().values(),
                              .rounded = parameters().rounded()});
}

Adam::Adam(const Parameters& parameters, const AdamOptions& options)
    : Optimizer(parameters, options.lr, options.clip),
      options_(options),
      mean_(keep("mean")),
      mean_square_(keep("mean_square")) {}

void Adam::update(const Tensor& gradients, const Tensor& learning_rate, const Tensor& step) {
  run(kernels::optimizer::Adam{.beta1 = options_.beta1,
                               .beta2 = options_.beta2,
                               .epsilon = options_.epsilon,
                               .weight_decay = options_.decoupled ? 0 : options_.weight_decay,
                               .decoupled_decay = options_.decoupled ? options_.weight_decay : 0,
                               .learning_rate = learning_rate,
                               .step = step,
                               .gradients = gradients,
                               .mean = mean_,
                               .mean_square = mean_square_,
                               .weights = parameters().values(),
                               .rounded = parameters().rounded()});
}

}  // namespace whorl::nn
