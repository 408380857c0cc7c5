// Applying a trained surrogate: stepping a flow in time, defiltering it, or predicting numbers from it.
#pragma once

#include <whorl/io/select/dataset.h>
#include <whorl/workflows/options/machine.h>
#include <whorl/workflows/support/context.h>

#include <optional>
#include <string>

namespace whorl::workflows {

struct PredictOptions {
  std::string run;               ///< The folder of a run, or its model.safetensors.
  io::Selection data;            ///< What this leaves empty is read as the run's training data was.
  std::string out;               ///< An HDF5 file. It gets /fields and an .xdmf beside it, or a regression's /targets.
  std::optional<Index> rollout;  ///< For a next-step model: how many frames to predict. Default: 1.
  bool overwrite = false;        ///< Replaces files that exist. An input is never replaced.
  Machine machine;
  std::string periodic;  ///< The space axes along which the data repeats, or "none". Default: the run's that it spans.
  /// For a next-step model: the time that one step takes, in the data's units. Default: that of training.
  std::optional<double> time_step;
  std::vector<std::string> set;  ///< Entries such as "Re=100", which override the parameters that the data gives.
  std::optional<Index> every;    ///< Writes only one frame of a rollout in so many.
};

struct PredictResult {
  Index samples = 0;  ///< How many frames, fields or rows of targets were written.
};

/// Writes the model's predictions in physical units. A next-step model goes on from the data's first frames.
PredictResult predict(const Context& context, const PredictOptions& options);

}  // namespace whorl::workflows
