#pragma once

#include <whorl/workflows/runs/train_settings.h>
#include <whorl/workflows/support/process.h>

namespace whorl::workflows {

/// How an attempt at a rung ended. With neither a VRMSE nor a failure, it was interrupted.
struct Outcome {
  Index step = 0;
  std::optional<double> vrmse;
  std::string failure;
};

/// Takes one trial at a time to its next rung, by `whorl train`, which goes on from the trial's checkpoint.
class Worker {
 public:
  /// The machine has been claimed.
  Worker(Machine machine, Device device) : machine_(std::move(machine)), device_(device) {}

  /// Its case file and its log lie beside `settings.out`.
  void start(TrainSettings settings, double fraction);
  /// Once, when the attempt has ended.
  std::optional<Outcome> poll();
  /// Has the trial save and leave.
  void interrupt() const;

 private:
  void launch();
  std::string failure_in_log() const;

  Machine machine_;
  Device device_;
  std::string run_;
  double fraction_ = 1;
  bool was_killed_ = false;
  std::optional<Process> process_;
};

}  // namespace whorl::workflows
