// Measuring a trained model's error on some data.
#pragma once

#include <whorl/io/select/dataset.h>
#include <whorl/workflows/options/machine.h>
#include <whorl/workflows/support/context.h>

#include <optional>
#include <string>
#include <vector>

namespace whorl::workflows {

struct EvaluateOptions {
  std::string run;       ///< The folder of a run, or its model.safetensors.
  io::Selection data;    ///< What this leaves empty is read as the run's training data was.
  std::string periodic;  ///< The space axes along which the data repeats, or "none". Default: the run's it spans.
  std::optional<Index> rollout;  ///< For a next-step model: the longest lead time. Default: up to 20.
  /// Adds spectra, profiles and velocity gradients to the JSON. A run that has a POD baseline always gets them.
  bool physics = false;
  /// A file for a picture of one sample, the model's output and the error. An .svg has labels; a .png has none.
  std::string picture;
  bool overwrite = false;  ///< Replaces the picture if it exists.
  Machine machine;
  /// For a next-step model: the time that one step takes, in the data's units. Default: that of training.
  std::optional<double> time_step;
};

struct EvaluateResult {
  /// Errors in physical units. Over all channels, `mse` and `max_error` mean something only if they share a unit.
  struct Errors {
    std::string name;  ///< Of the channel or the target, or "all".
    double mse = 0;
    double vrmse = 0;  ///< The r.m.s. error over the field's standard deviation. NaN for a constant channel.
    double max_error = 0;
    double psnr = 0;  ///< In decibels.
  };

  Index samples = 0;
  double ratio = 0;  ///< An autoencoder's field values over its latent values. 0 for other models.
  Errors overall;
  std::vector<Errors> channels;
  std::string text;  ///< Tables for a person to read, with the baselines.
  std::string json;  ///< All of the numbers, with those of the baselines.
};

/// Runs the model on every selected sample. All ranks get the same result.
EvaluateResult evaluate(const Context& context, const EvaluateOptions& options);

}  // namespace whorl::workflows
