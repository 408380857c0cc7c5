// A training step on random fields, which the benchmarks and `doctor` run.
#pragma once

#include <whorl/nn/models/autoencoder.h>
#include <whorl/nn/optim/adam.h>
#include <whorl/nn/train/training_step.h>
#include <whorl/workflows/bench/workload.h>

namespace whorl::workflows {

/// The step that `fit` takes with Adam, on fields that are already on the device.
class SyntheticStep {
 public:
  /// The ranks share out the samples.
  SyntheticStep(const Workload& workload, Device device, nn::Precision precision, const dist::Group& group,
                const nn::StepOptions& options = {});

  const nn::Architecture& architecture() const { return model_->architecture(); }

  /// Fills the fields with seeded noise. Until this is called, their values are undefined.
  void fill_with_noise() const;

  /// Enqueues a step, and returns this rank's share of its loss.
  Tensor operator()() { return step_(batch_); }
  Tensor operator()(const io::Batch& other) { return step_(other); }

  const nn::Module& model() const { return *model_; }
  std::size_t gradient_bytes() const { return adam_.parameters().values().view().bytes(); }

 private:
  Shape shape_;
  nn::Sharing sharing_;
  Range mine_;
  std::unique_ptr<nn::Network> model_;
  nn::Adam adam_;
  nn::TrainingStep step_;
  io::Batch batch_;
};

}  // namespace whorl::workflows
