// Runs the trials of a search as child processes, so that a trial which crashes does not end the search.
#pragma once

#include <whorl/workflows/runs/train_options.h>
#include <whorl/workflows/support/process.h>
#include <whorl/workflows/support/rollout_outcome.h>

namespace whorl::workflows {

/// How a trial's attempt to reach a rung ended. With neither a VRMSE nor a failure, it was interrupted.
struct TrialOutcome {
  Index step = 0;
  std::optional<double> vrmse;
  RolloutOutcome rollout = RolloutOutcome::holds;
  std::string failure;
};

/// Takes one trial at a time to its next rung with `whorl train`, which continues from the trial's checkpoint.
class TrialRunner {
 public:
  /// `machine` has been claimed, and gave `device`. Throws an InputError if `program` cannot be found.
  TrialRunner(const std::string& program, Machine machine, Device device);

  /// Starts training up to this fraction of the run. The trial's case file and log are written beside its folder.
  void start(const TrainOptions& options, double fraction);
  /// Returns the outcome once, when the attempt has ended. Throws if the attempt failed for a cause that says nothing
  /// of the trial's settings, such as a full disk, so that the search stops and later takes the trial up again.
  std::optional<TrialOutcome> poll();
  /// Asks the running trial to save and exit.
  void interrupt() const;

 private:
  void launch();
  std::optional<std::string> error_in_log() const;
  std::string failure_from(const std::optional<std::string>& error, int status) const;

  std::filesystem::path program_;
  Machine machine_;
  Device device_;
  std::string run_;
  double fraction_ = 1;
  bool was_repeated_ = false;
  std::optional<Process> process_;
};

}  // namespace whorl::workflows
