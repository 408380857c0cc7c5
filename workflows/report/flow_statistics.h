// The errors, spectra, profiles and gradients that `evaluate` returns as JSON and that the report draws.
#pragma once

#include <whorl/nn/infer/evaluation.h>
#include <whorl/workflows/report/reconstructions.h>
#include <whorl/workflows/support/error_json.h>

namespace whorl::workflows {

/// Returns the errors, spectra, profiles and velocity gradients of each view.
Json physics_json(const Reconstructions& comparison, const nn::Network& network, const std::optional<ComparedPod>& pod);

/// Returns only the spectra.
Json spectra_of(const Reconstructions& comparison);

/// Returns the velocity's channels, including any that points out of a plane. With no velocity, returns channel 0.
std::vector<Index> velocity_channels(const Words& directions);

/// Returns the words for a method's key in the JSON, such as "POD" for "pod".
std::string label_of(const std::string& method);

}  // namespace whorl::workflows
