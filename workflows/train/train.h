// Trains a model and keeps its run folder, as `whorl train` does.
#pragma once

#include <whorl/workflows/runs/train_options.h>
#include <whorl/workflows/support/context.h>

#include <filesystem>
#include <optional>
#include <string>

namespace whorl::workflows {

struct TrainResult {
  Index steps = 0;        ///< The steps that the run has taken, in this call and earlier ones.
  std::string paused_by;  ///< "max-time", "pause-at" or a signal's name. Empty if the run has finished.
  std::optional<double> validation_vrmse;  ///< Measured only if `records.pause_at` is set.
  std::filesystem::path model;             ///< The file of the trained model.
  bool interrupted = false;                ///< A signal asked the run to stop, even if it came too late to pause it.
  /// The step with the lowest validation loss, whose weights `model` holds. Empty if it holds the latest weights.
  std::optional<Index> best_step;
};

/// Trains on all ranks, which must pass the same options. A run that `records.out` already holds is continued, if its
/// data, model and optimiser are the same. Bad options or data throw an InputError before the folder is changed.
///
/// During the call the folder is locked, and SIGINT, SIGTERM and SIGUSR1 make the run save and return as paused.
/// The program's own signal handlers and thread count are restored afterwards.
TrainResult train(const Context& context, const TrainOptions& options);

}  // namespace whorl::workflows
