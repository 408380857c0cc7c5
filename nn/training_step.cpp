#include <whorl/core/profile.h>
#include <whorl/nn/training_step.h>

namespace whorl::nn {
namespace {

Device device_of(const Optimizer& optimizer) { return optimizer.parameters().values().device(); }

}  // namespace

TrainingStep::TrainingStep(Module& model, Optimizer& optimizer, const dist::Group& group, StepOptions options)
    : model_(model),
      optimizer_(optimizer),
      loss_(std::move(options.loss)),
      reducer_(optimizer.parameters().gradients(), group, {.algorithm = options.reduce}),
      statistics_(options.global_statistics ? dist::Communicator::create(group, device_of(optimizer), options.reduce)
                                            : nullptr),
      captured_(
          device_of(optimizer), group, [this](const io::Batch& batch) { return enqueue(batch); }, options.capture) {
  model.share_statistics(statistics_);
}

TrainingStep::~TrainingStep() { model_.share_statistics(nullptr); }

Tensor TrainingStep::enqueue(const io::Batch& batch) {
  model_.set_training(true);
  std::optional<InLayer> in_layer(std::in_place, "loss");
  const Tensor loss = loss_(model_, batch);
  in_layer.reset();
  backward(loss);
  reducer_.finish();
  in_layer.emplace("optimizer");
  optimizer_.step();
  return loss.detached();
}

}  // namespace whorl::nn
