// Measures a run's data, tells outliers from signal, and chooses each channel's scale.
#pragma once

#include <whorl/workflows/runs/train_plan.h>
#include <whorl/workflows/support/context.h>

namespace whorl::workflows {

/// The normalised magnitude within which all measured values lie, unless they are outliers.
constexpr float largest_signal = 50;

struct Scaling {
  io::Normalization normalization;
  bool has_outliers = false;
};

/// Returns the number of samples of `data` that its statistics are measured on.
Index measured_samples(const TrainPlan& plan, const io::Dataset& data);

/// Returns "init" if the training data is in the units of the starting weights' normalisation. Otherwise it says so,
/// and returns a value of the option `normalize` that measures the data. All ranks call it.
std::string normalize_for_units(const Context& context, const TrainPlan& plan, const io::Dataset& training);

/// Returns the normalisation for this training data. All ranks call it.
Scaling measure_scaling(const Context& context, const TrainPlan& plan, const io::Dataset& training);

/// Returns whether a few values of the validation data lie beyond the training data's signal, where they would decide
/// the loss. Reading the data now also lets a bad value stop the run at its start. All ranks call it.
bool has_outliers(const Context& context, const TrainPlan& plan, const io::Dataset& validation,
                  const io::Normalization& normalization);

}  // namespace whorl::workflows
