// The errors, spectra, profiles and gradients that `evaluate` returns as JSON and that the report draws.
#pragma once

#include <whorl/nn/infer/evaluation.h>
#include <whorl/workflows/report/reconstructions.h>
#include <whorl/workflows/support/json.h>

namespace whorl::workflows {

/// Returns the compression ratio if there is one, the errors over all channels, and under "channels" those of each.
Json errors_json(const nn::Evaluation& result, const Words& channels);

/// Returns the errors, spectra, profiles and velocity gradients of each view.
Json physics_json(const Reconstructions& comparison, const nn::Architecture& architecture,
                  const std::optional<physics::PatchPod>& pod);

/// Returns a sentence on whether the model or patch POD is closer to the data, or "" if there is no POD.
std::string pod_verdict(const Json& physics);

/// Returns the words for a method's key in the JSON, such as "patch POD" for "pod".
std::string label_of(const std::string& method);

}  // namespace whorl::workflows
