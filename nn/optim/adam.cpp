#include <whorl/kernels/optimizer/op.h>
#include <whorl/nn/optim/adam.h>

namespace whorl::nn {

Adam::Adam(const Parameters& parameters, const AdamOptions& options)
    : Optimizer(parameters, options.lr, options.clip, options.groups), options_(options) {
  add_buffer("mean");
  add_buffer("mean_square");
}

void Adam::update(const Slice& slice) {
  const float decay = slice.weight_decay.value_or(options_.weight_decay);
  kernels::run(kernels::optimizer::Adam{.beta1 = options_.beta1,
                                        .beta2 = options_.beta2,
                                        .epsilon = options_.epsilon,
                                        .weight_decay = options_.decoupled ? 0 : decay,
                                        .decoupled_decay = options_.decoupled ? decay : 0,
                                        .learning_rate = slice.learning_rate,
                                        .step = slice.step,
                                        .gradients = slice.gradients,
                                        .mean = buffer("mean"),
                                        .mean_square = buffer("mean_square"),
                                        .weights = slice.weights,
                                        .rounded = slice.rounded});
}

}  // namespace whorl::nn
