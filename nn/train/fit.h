// The training loop, with schedules, validation, logs, checkpoints and pausing.
#pragma once

#include <whorl/nn/optim/schedule.h>
#include <whorl/nn/train/training_step.h>

#include <filesystem>
#include <map>
#include <optional>
#include <string>

namespace whorl::nn {

/// The state of a run, as `fit` gives it to its callbacks and returns it.
struct Progress {
  Index step = 0;   ///< The number of steps taken.
  Index epoch = 0;  ///< The epoch of the latest step, counted from 1.
  double loss = 0;  ///< The loss of the latest logged step, over all ranks.
  std::optional<double> validation_loss;
  double learning_rate = 0;
  double seconds = 0;   ///< The time spent training, earlier calls on this run included.
  double fraction = 0;  ///< How much of the run is done, from 0 to 1.
  double samples_per_second = 0;
  std::vector<Metric> metrics;  ///< The optimiser's metrics at the latest logged step.
  /// Why `fit` has returned with work left: "max-time", "pause-at" or a signal's name. Otherwise empty.
  std::string paused_by;
  Precision precision = Precision::fp32;  ///< The precision of the latest step, or at the start that of the next.
  /// With `Precision::automatic`, the fraction by which bf16 changed the loss, if the latest step measured that.
  std::optional<double> rounding;
  /// The step with the lowest validation loss, whose weights are the run's model. Empty if the model is the latest
  /// weights, as it is without validation.
  std::optional<Index> best_step;
  std::vector<std::pair<std::string, double>> terms;  ///< The loss's named terms at the latest logged step.
};

struct FitOptions {
  /// The length of the whole run, which the schedule spans. `epochs` overrides it, and `time_budget` overrides both.
  Index steps = 0;
  std::optional<Index> epochs;
  std::optional<double> time_budget;  ///< In seconds of training.

  /// Pauses this call after so many seconds, once it has taken a step. See also `pause_on`.
  std::optional<double> max_time;
  double pause_at = 1;  ///< Pauses once this fraction of the run is done.

  Schedule schedule;
  StepOptions step;
  /// If set, it changes each batch before its step, given the fraction of the run that is done. It may not make a
  /// step larger.
  std::function<io::Batch(io::Batch, double fraction)> curriculum;
  /// Its loss is measured before the first step, and at the end of epochs and of the run.
  io::BatchSource* validation = nullptr;

  /// Where the root writes metrics.jsonl, checkpoints and best.safetensors. If it is empty, nothing is written. The
  /// folder is locked during the call. A run that it already holds is continued if its data, normalisation, task,
  /// model, optimiser and seeds are the same, and is otherwise refused. `restart` replaces that run instead.
  std::filesystem::path folder;
  bool restart = false;
  Index log_every = 10;
  Index checkpoint_every = 1000;  ///< In steps. A slow run also saves every five minutes.
  /// Profiles this call's first so many steps, and writes profile.txt and profile.trace.json to the folder.
  Index profile_steps = 0;
  std::map<std::string, std::string> checkpoint_metadata;  ///< Added to each checkpoint.
  std::map<std::string, std::string> model_metadata;       ///< Added to best.safetensors.

  // Callbacks, which run on the root rank only:

  /// Called once the step is known to fit in memory, and before the folder is changed.
  std::function<void(const Progress&)> on_start;
  /// Called after each step that is logged or validated.
  std::function<void(const Progress&)> on_progress;
  /// Called with the text of profile.txt, once that is written.
  std::function<void(const std::string&)> on_profile;
  /// Called after each checkpoint, except that of step 0.
  std::function<void()> on_checkpoint;
  /// Called with warnings, and with messages about automatic precision. By default they go to standard error.
  std::function<void(const std::string&)> on_notice;

  /// With validation, `fit` leaves the model with the weights of `Progress::best_step`. Turn this off for the latest.
  bool restore_best = true;
  /// The decay of a moving average of the weights, such as 0.999, or 0 for none. The average is what is validated, and
  /// what the model has when `fit` returns, unless `restore_best` is off.
  double average = 0;
  /// For Whorl's own use: the caller holds the folder's lock, and identifies the run in `checkpoint_metadata`. `fit`
  /// then also writes model.safetensors and latest.safetensors.
  bool is_workflow = false;
};

/// Trains a model on all ranks of a group. An error in the data or the folder is thrown on every rank.
/// A model with `Precision::automatic` needs float32 batches, and is in fp32 for validation and afterwards.
Progress fit(Module& model, Optimizer& optimizer, io::BatchSource& data, const dist::Group& group,
             const FitOptions& options);

/// Trains with several optimisers, which take turns in each step. The first one's loss is the one that is validated:
///
///   fit(model, {{generator, generator_loss}, {critic, critic_loss}}, data, world, options);
Progress fit(Module& model, const std::vector<Objective>& objectives, io::BatchSource& data, const dist::Group& group,
             const FitOptions& options);

}  // namespace whorl::nn
