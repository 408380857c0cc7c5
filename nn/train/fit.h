#pragma once

#include <whorl/nn/optim/schedule.h>
#include <whorl/nn/train/training_step.h>

#include <filesystem>
#include <map>
#include <optional>
#include <string>

namespace whorl::nn {

struct Progress {
  Index step = 0;   ///< Steps taken.
  Index epoch = 0;  ///< That of the latest step, from 1.
  double loss = 0;  ///< Of the latest logged step, over all ranks.
  std::optional<double> validation_loss;
  double learning_rate = 0;
  double seconds = 0;   ///< Spent training, over all invocations.
  double fraction = 0;  ///< Of the run that is done.
  double samples_per_second = 0;
  std::vector<Metric> metrics;  ///< The optimiser's metrics at the latest logged step.
  std::string paused_by;        ///< "max-time", "pause-at" or a signal's name, if `fit` has returned with work left.
  Precision precision = Precision::fp32;  ///< Of the latest step, or of the first before that is taken.
  /// With `Precision::automatic`: the share by which bf16 changed the loss, if the latest step began by measuring that.
  std::optional<double> rounding;
};

struct FitOptions {
  /// The run's total length, which the schedule spans: a number of steps, unless one of the others is given.
  Index steps = 0;
  std::optional<Index> epochs;
  std::optional<double> time_budget;

  /// Pauses this call after so many seconds, and at least one step. See also `pause_on`.
  std::optional<double> max_time;

  double pause_at = 1;  ///< Pauses once this share of the run is done.

  Schedule schedule;
  StepOptions step;
  io::BatchSource* validation = nullptr;  ///< Measured at the end of epochs and of the run.

  std::string validation_name;  ///< Losses under another name do not compete for the best model.

  /// Where the root keeps metrics.jsonl, checkpoints and best.safetensors; nowhere if empty. A run that is there is
  /// continued, unless `restart` replaces it.
  std::filesystem::path folder;
  bool restart = false;
  Index log_every = 10;
  Index checkpoint_every = 1000;
  /// Times so many steps from the start, for profile.txt and profile.trace.json in the folder.
  Index profile_steps = 0;
  std::map<std::string, std::string> checkpoint_metadata;
  std::map<std::string, std::string> model_metadata;  ///< For best.safetensors.

  // Called on the root.
  std::function<void(const Progress&)> on_start;       ///< Once the step is known to fit, before the folder is touched.
  std::function<void(const Progress&)> on_progress;    ///< At each logged or validated step.
  std::function<void(const std::string&)> on_profile;  ///< With the tables, once they are written.
  std::function<void()> on_checkpoint;                 ///< After each that holds trained weights.
  std::function<void(const std::string&)> on_notice;   ///< With news of the precision. Default: to standard error.
};

/// Trains a model on all ranks of a group. An error in the data or the folder is thrown on every rank.
/// A model with `Precision::automatic` needs float32 batches, and is in fp32 for validation and afterwards.
Progress fit(Module& model, Optimizer& optimizer, io::BatchSource& data, const dist::Group& group,
             const FitOptions& options);

}  // namespace whorl::nn
