// The files that `fit` keeps in its folder: checkpoints and metrics.
#pragma once

#include <whorl/nn/train/checkpoint.h>
#include <whorl/nn/train/metrics_log.h>
#include <whorl/nn/train/run_lock.h>

namespace whorl::nn {

/// All ranks must make the same calls, and only the root touches a file. Without a folder, nothing is read or written.
class RunRecords {
 public:
  RunRecords(TrainingState training, const dist::Group& group, const FitOptions& options)
      : training_(std::move(training)), group_(group), options_(options) {}

  /// Locks a folder that holds a run, and returns the run's latest checkpoint that is intact. Changes no file.
  std::optional<Checkpoint> find_latest();
  /// Opens the logs, and drops what they hold after `step`. Returns the last step whose validation is logged, or -1.
  Index open(Index step);

  /// The checksum may be empty.
  void log_step(const Progress& progress, const std::string& checksum);
  void log_validation(const Progress& progress, double loss);
  void save(RunPosition position, const std::map<std::string, std::string>& metadata);
  /// Goes back to the checkpoint before the latest, because the latest one's weights have diverged. Returns
  /// false if there is none.
  bool discard_latest();

 private:
  bool has_folder() const { return !options_.folder.empty(); }

  TrainingState training_;
  const dist::Group& group_;
  const FitOptions& options_;
  // On the root:
  std::optional<RunLock> lock_;
  std::vector<std::filesystem::path> damaged_;
  std::optional<MetricsLog> metrics_;
};

}  // namespace whorl::nn
