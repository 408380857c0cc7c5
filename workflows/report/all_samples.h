// The errors on which the verdict about an autoencoder rests. They are those of all samples, whereas the figures and
// the statistics of the flow come from a few.
#pragma once

#include <whorl/nn/infer/evaluation.h>
#include <whorl/physics/patch_pod.h>
#include <whorl/workflows/support/json.h>

namespace whorl::workflows {

/// Returns the errors of the POD that a model is compared with. The ranks share out the samples.
nn::Evaluation evaluate_pod(const physics::PatchPod& pod, const nn::TrainedModel& model, const io::Dataset& data,
                            const dist::Group& group = {});

/// Puts the errors of all samples in place of those that `physics_json` took from a few. `model` holds the
/// model's errors, and under their names those of a surrogate's baselines.
void replace_errors(Json& physics, const Json& model, const std::optional<nn::Evaluation>& pod,
                    const io::Dataset& data);

}  // namespace whorl::workflows
