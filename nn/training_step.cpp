#include <whorl/core/check.h>
#include <whorl/core/rehearsal.h>
#include <whorl/nn/training_step.h>

namespace whorl::nn {

TrainingStep::TrainingStep(Module& model, Optimizer& optimizer, const dist::Group& group, StepOptions options)
    : model_(model),
      optimizer_(optimizer),
      group_(group),
      loss_(std::move(options.loss)),
      reducer_(optimizer.parameters().gradients(), group, {.algorithm = options.reduce}) {
  const Device device = optimizer.parameters().values().device();
  if (options.global_statistics) model.share_statistics(dist::Communicator::create(group, device, options.reduce));
}

TrainingStep::~TrainingStep() { model_.share_statistics(nullptr); }

Tensor TrainingStep::operator()(const io::Batch& batch) {
  model_.set_training(true);
  const Tensor loss = loss_(model_, batch);
  backward(loss);
  reducer_.finish();
  optimizer_.step();
  return loss.detached();
}

void TrainingStep::rehearse(const io::Batch& batch) {
  group_.agree([&] {
    const Rehearsal rehearsal;
    (*this)(batch);
  });
}

}  // namespace whorl::nn
