#pragma once

#include <whorl/nn/train/checkpoint.h>
#include <whorl/nn/train/metrics_log.h>

namespace whorl::nn {

/// What `fit` keeps in its folder, if it has one: checkpoints, metrics and the best model. All ranks call it alike, and
/// only the root touches a file.
class RunRecords {
 public:
  RunRecords(Module& model, Optimizer& optimizer, const dist::Group& group, const FitOptions& options)
      : model_(model), optimizer_(optimizer), group_(group), options_(options) {}

  /// Loads the latest checkpoint that is whole, if there is one. Changes no file.
  RunPosition resume();
  /// Clears away what is about to be done again. Returns whether this step's validation is on record.
  bool open(Index step);

  /// The checksum may be empty.
  void log_step(const Progress& progress, const std::string& checksum);
  void log_validation(const Progress& progress, double loss);
  void save(RunPosition position);
  /// Goes back to the checkpoint before the latest, whose weights have proved useless.
  void discard_latest();

 private:
  bool has_folder() const { return !options_.folder.empty(); }
  std::filesystem::path best_path() const { return options_.folder / "best.safetensors"; }
  std::optional<double> stored_best_loss() const;

  Module& model_;
  Optimizer& optimizer_;
  const dist::Group& group_;
  const FitOptions& options_;
  // On the root:
  std::vector<std::filesystem::path> damaged_;
  std::optional<MetricsLog> metrics_;
  std::optional<double> best_loss_;
};

}  // namespace whorl::nn
