// The files that `fit` keeps in its folder: checkpoints, metrics and the best model.
#pragma once

#include <whorl/nn/train/checkpoint.h>
#include <whorl/nn/train/metrics_log.h>

namespace whorl::nn {

/// All ranks must make the same calls, and only the root touches a file. Without a folder, nothing is read or written.
class RunRecords {
 public:
  RunRecords(Module& model, Optimizer& optimizer, const dist::Group& group, const FitOptions& options)
      : model_(model), optimizer_(optimizer), group_(group), options_(options) {}

  /// Loads the latest checkpoint that is intact, if there is one. Changes no file.
  RunPosition resume();
  /// Opens the logs, and drops what they hold after `step`. Returns whether the validation at `step` is already logged.
  bool open(Index step);

  /// The checksum may be empty.
  void log_step(const Progress& progress, const std::string& checksum);
  /// Also saves the model as the best one, if this loss is the lowest so far.
  void log_validation(const Progress& progress, double loss);
  void save(RunPosition position);
  /// Goes back to the checkpoint before the latest, because the latest one's weights have diverged.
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
