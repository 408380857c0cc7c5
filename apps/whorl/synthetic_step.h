// What the benchmarks and `doctor` run.
#pragma once

#include <whorl/apps/whorl/machine.h>
#include <whorl/nn/autoencoder.h>
#include <whorl/nn/training_step.h>

namespace whorl::app {

struct Workload {
  std::string model = "cae";
  std::optional<double> ratio;
  std::vector<Index> shape;  ///< N, C, space...

  FlagGroup flags();
};

/// `fit`'s own Adam step, on fields that are already on the device.
class SyntheticStep {
 public:
  /// The ranks share out the samples.
  SyntheticStep(const Workload& workload, Device device, nn::Precision precision, const dist::Group& group,
                bool capture = true);

  const nn::Architecture& architecture() const { return model_->architecture(); }

  /// Until then the fields are unwritten.
  void fill_with_noise() const;

  /// Enqueues a step, and returns this rank's share of its loss.
  Tensor operator()() { return step_(batch_); }

 private:
  Shape shape_;
  Range mine_;
  std::unique_ptr<nn::Autoencoder> model_;
  nn::Adam adam_;
  nn::TrainingStep step_;
  io::Batch batch_;
};

}  // namespace whorl::app
