#include <whorl/kernels/optimizer/op.h>
#include <whorl/nn/optim/sgd.h>

namespace whorl::nn {

Sgd::Sgd(const Parameters& parameters, const SgdOptions& options)
    : Optimizer(parameters, options.lr, options.clip, options.groups), options_(options) {
  add_buffer("velocity");
}

void Sgd::update(const Slice& slice) {
  kernels::run(kernels::optimizer::Sgd{.momentum = options_.momentum,
                                       .weight_decay = slice.weight_decay.value_or(options_.weight_decay),
                                       .learning_rate = slice.learning_rate,
                                       .gradients = slice.gradients,
                                       .velocity = buffer("velocity"),
                                       .weights = slice.weights,
                                       .rounded = slice.rounded});
}

}  // namespace whorl::nn
