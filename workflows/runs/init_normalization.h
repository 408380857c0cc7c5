// The normalisation that comes with the weights from which a run starts.
#pragma once

#include <whorl/io/support/safetensors.h>
#include <whorl/workflows/runs/train_plan.h>

namespace whorl::workflows {

/// Returns the architecture of the starting weights, unless they are bare ones.
std::optional<nn::Architecture> starting_architecture(const TrainPlan& plan);

/// Returns the value of the option `normalize` that suits the starting weights, or "" if they call for none.
std::string normalize_for_init(const TrainPlan& plan, const io::Dataset& all);

/// Returns the normalisation of the starting weights. Throws an InputError unless they have one that fits the data.
io::Normalization normalization_of_init(const TrainPlan& plan, const io::Dataset& data);

/// Returns the starting weights. A regression measures its targets anew, since their mean is its baseline, so its last
/// layers are rescaled to predict what they did.
io::TensorFile starting_weights(const TrainPlan& plan);

/// Gives a new network the weights of `init` or of `latent_of`, if the plan has either.
void load_starting_weights(const TrainPlan& plan, nn::Network& network);

}  // namespace whorl::workflows
