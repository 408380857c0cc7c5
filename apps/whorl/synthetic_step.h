#pragma once

#include <whorl/nn/autoencoder.h>
#include <whorl/nn/training_step.h>

namespace whorl::app {

/// `fit`'s own Adam step, on random fields that are already on the device.
class SyntheticStep {
 public:
  /// The ranks share out the samples of `batch`.
  SyntheticStep(const nn::Architecture& architecture, const Shape& batch, Device device, const dist::Group& group);

  /// Enqueues a step, and returns this rank's share of its loss.
  Tensor operator()() { return step_(batch_); }

 private:
  std::unique_ptr<nn::Autoencoder> model_;
  nn::Adam adam_;
  nn::TrainingStep step_;
  io::Batch batch_;
};

}  // namespace whorl::app
