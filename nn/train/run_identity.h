// Decides whether a call of `fit` may continue the run in its folder, by the metadata of the run's checkpoints.
#pragma once

#include <whorl/nn/train/checkpoint.h>
#include <whorl/nn/train/fit.h>

namespace whorl::nn {

/// The text that a checkpoint stores beside its tensors, by key.
using Metadata = std::map<std::string, std::string>;

/// Returns the first difference between two runs, in words that follow "holds a run", or nothing if there is none.
/// Only the keys that both runs have are compared.
std::optional<std::string> difference_between(const Metadata& earlier, const Metadata& now);

/// What a run must keep: its data, normalisation, task, model, optimiser and seeds. All ranks must make the same calls.
class RunIdentity {
 public:
  RunIdentity(const TrainingState& training, io::BatchSource& data, const dist::Group& group,
              const FitOptions& options);

  /// Refuses another run. Call it while the model has its starting weights. `evaluate` returns this rank's share of a
  /// batch's loss. Returns false if the earlier run has recorded too little to tell.
  bool require_same(const Metadata& earlier, const std::function<double(const io::Batch&)>& evaluate);
  /// Refuses a model that computes something else with the earlier run's weights, which must be loaded by now.
  void require_same_function(const Metadata& earlier) const;

  /// Takes note of a training batch, which `is_first` if it begins the first epoch.
  void note(const io::Batch& batch, bool is_first);
  /// Returns the metadata for a checkpoint of the model's present weights.
  Metadata metadata() const;

 private:
  [[noreturn]] void refuse(const std::string& difference) const;
  io::Batch first_batch() const;
  Metadata hashes_of(const io::Batch& first) const;
  void require_same_batches(const Metadata& earlier);
  bool require_same_first_loss(const std::function<double(const io::Batch&)>& evaluate);
  std::vector<float> response_to_noise(const Shape& shape) const;

  Module& model_;
  Device device_;
  io::BatchSource& data_;
  const dist::Group& group_;
  const FitOptions& options_;
  Metadata metadata_;
  bool is_known_by_batches_ = false;  // the source has no identity of its own
  std::optional<Shape> input_;        // of one sample
};

}  // namespace whorl::nn
