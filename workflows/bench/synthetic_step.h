// What the benchmarks and `doctor` run.
#pragma once

#include <whorl/nn/models/autoencoder.h>
#include <whorl/nn/optim/adam.h>
#include <whorl/nn/train/training_step.h>
#include <whorl/workflows/options/machine.h>

namespace whorl::workflows {

struct Workload {
  std::string model = "cae";
  std::optional<double> ratio;
  std::string periodic;      ///< Letters, of which the last space axis is x.
  std::vector<Index> shape;  ///< N, C, space...

  OptionGroup options();
  Shape batch_shape() const;
};

/// `fit`'s own Adam step, on fields that are already on the device.
class SyntheticStep {
 public:
  /// The ranks share out the samples.
  SyntheticStep(const Workload& workload, Device device, nn::Precision precision, const dist::Group& group,
                const nn::StepOptions& options = {});

  const nn::Architecture& architecture() const { return model_->architecture(); }

  /// Until then the fields are unwritten.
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
