// Measuring how far a model's fields are from the true ones.
#pragma once

#include <whorl/dist/ranks/group.h>
#include <whorl/nn/infer/errors.h>
#include <whorl/nn/infer/trained_model.h>

namespace whorl::nn {

/// Returns an autoencoder's errors. Each sample is reconstructed on one rank, in tiles if it is large,
/// and all ranks get the result.
Evaluation evaluate(const TrainedModel& model, const io::Dataset& data, Device device, const dist::Group& group = {});

}  // namespace whorl::nn
