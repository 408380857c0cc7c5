// Runs the trials of a search as child processes, so that a trial which crashes does not end the search.
#pragma once

#include <whorl/workflows/runs/train_options.h>
#include <whorl/workflows/support/process.h>

namespace whorl::workflows {

/// How a trial's attempt to reach a rung ended. With neither a VRMSE nor a failure, it was interrupted.
struct TrialOutcome {
  Index step = 0;
  std::optional<double> vrmse;
  std::string failure;
};

/// Takes one trial at a time to its next rung with `whorl train`, which continues from the trial's checkpoint.
class TrialRunner {
 public:
  /// `machine` has been claimed, and gave `device`. Throws an InputError if `program` cannot be found.
  TrialRunner(const std::string& program, Machine machine, Device device);

  /// Starts training up to this fraction of the run. The trial's case file and log are written beside its folder.
  void start(const TrainOptions& options, double fraction);
  /// Returns the outcome once, when the attempt has ended.
  std::optional<TrialOutcome> poll();
  /// Asks the running trial to save and exit.
  void interrupt() const;

 private:
  void launch();
  std::string failure_in_log() const;

  std::filesystem::path program_;
  Machine machine_;
  Device device_;
  std::string run_;
  double fraction_ = 1;
  bool was_killed_ = false;
  std::optional<Process> process_;
};

}  // namespace whorl::workflows
