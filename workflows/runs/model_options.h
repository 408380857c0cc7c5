// The options of `whorl train` that choose and size the model, among them those of the models that a program registers.
#pragma once

#include <whorl/workflows/options/option.h>
#include <whorl/workflows/runs/train_options.h>

namespace whorl::workflows {

/// The errors that a model can be trained for, and that data can be encoded with.
inline constexpr Limits<double> vrmse_limits{1e-6, 0.5};

OptionGroup model_options(TrainOptions::Model& model);

/// Refuses the options that the named model does not take, and fills in the defaults of the others.
void resolve_model_options(TrainOptions::Model& model, int dimensions);

/// Returns the numbers that are set, by their options' names.
std::map<std::string, double> given_model_options(TrainOptions::Model model);

}  // namespace whorl::workflows
