// What a run takes over from the autoencoder in whose latent it steps.
#pragma once

#include <whorl/io/support/safetensors.h>
#include <whorl/workflows/runs/train_plan.h>

namespace whorl::workflows {

/// Reads the autoencoder that `latent_of` names, if it names one, and fills in the options that must be as in its run.
void adopt_autoencoder(TrainPlan& plan);

/// Returns the architecture of the plan's model on the autoencoder's latent. `dynamics_for` designs that model.
nn::Architecture with_autoencoder(const TrainPlan& plan, const io::Dataset& all,
                                  const std::function<nn::Architecture(const Shape& latent)>& dynamics_for);

/// Returns the autoencoder's model file.
std::string autoencoder_file(const TrainPlan& plan);

}  // namespace whorl::workflows
