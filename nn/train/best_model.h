// Keeps the weights with the lowest validation loss, and the files of a run's models.
#pragma once

#include <whorl/io/support/safetensors.h>
#include <whorl/nn/train/fit.h>

namespace whorl::nn {

/// The result of one pass over the validation data.
struct Validation {
  double loss = 0;
  double values = 0;  ///< The number of target values that the loss is the mean of.
};

/// All ranks must make the same calls. Only the root holds the weights and touches a file.
class BestModel {
 public:
  BestModel(Module& model, const dist::Group& group, const FitOptions& options)
      : model_(model), group_(group), options_(options) {}

  /// Removes the files of the run that the folder held before.
  void start_afresh() const;
  /// Reads the best weights of the run that is continued, and returns whether it has any. `has_validated_steps` says
  /// whether that run has validated more than its starting weights.
  bool resume(bool has_validated_steps);
  /// Measures the resumed weights again with `validate`, which returns nothing if the run is paused. Returns whether
  /// their loss has changed, as it does with other validation data or another loss function.
  bool measure_again(const std::function<std::optional<Validation>()>& validate);

  /// Keeps the model's present weights if their loss is the lowest so far. Provisional weights become the run's model
  /// only until the run is continued, so that a pause does not change how a run ends.
  void offer(Index step, const Validation& validation, bool is_provisional = false);
  /// Brings the files up to date with the weights of a checkpoint.
  void on_checkpoint();

  /// Returns the best weights' step, if validation has chosen the run's model. Otherwise that is the latest weights.
  std::optional<Index> chosen_step() const;
  /// Gives the model the chosen weights, if there are any.
  void restore() const;

 private:
  std::filesystem::path path_of(const std::string& name) const { return options_.folder / (name + ".safetensors"); }
  void load_best() const;
  void write_best() const;
  void write_model(const char* name, io::TensorFile weights) const;
  void write_chosen();

  Module& model_;
  const dist::Group& group_;
  const FitOptions& options_;
  std::optional<Index> step_;
  double loss_ = 0;
  bool has_compared_ = false;  // validation has seen more than the starting weights
  bool has_enough_values_ = true;
  bool is_written_ = false;  // model.safetensors holds the best weights
  io::TensorFile weights_;
};

}  // namespace whorl::nn
