// The sections of the report, as HTML. One with nothing to show says why.
#pragma once

#include <whorl/workflows/report/numbers.h>

namespace whorl::workflows {

/// Of each member that has errors, the model first.
std::string errors_section(const Json& methods, const char* of_each = "each channel of each sample");
std::string rollout_section(const Json& rollout, Index stride);
/// A regression's predictions against the truth.
std::string scatter_section(const nn::TrainedModel& model, const io::Dataset& data, Device device);
std::string slices_section(const Reconstructions& some);
std::string spectra_section(const Json& physics, const Reconstructions& some);
std::string profiles_section(const Json& physics, const Reconstructions& some);
std::string gradients_section(const Json& physics, const Reconstructions& some);

}  // namespace whorl::workflows
