// The sections of the report. Each function returns HTML, which says why if there is nothing to show.
#pragma once

#include <whorl/workflows/report/flow_statistics.h>
#include <whorl/workflows/support/json.h>

namespace whorl::workflows {

/// Tabulates each member of `methods` that holds errors. `of_each` says what one VRMSE is taken over.
std::string errors_section(const Json& methods, const char* of_each = "each channel of each sample");
std::string rollout_section(const Json& rollout, Index stride);
/// Plots a regression's predictions against the truth.
std::string scatter_section(const nn::TrainedModel& model, const io::Dataset& data, Device device);
std::string slices_section(const Reconstructions& comparison);
std::string spectra_section(const Json& physics, const Reconstructions& comparison,
                            const std::string& title = "Energy spectra", const std::string& before_each = "");
std::string profiles_section(const Json& physics, const Reconstructions& comparison);
std::string gradients_section(const Json& physics, const Reconstructions& comparison);

/// Returns the slices, spectra, profiles and gradients, in that order.
inline std::string physics_sections(const Json& physics, const Reconstructions& comparison) {
  return slices_section(comparison) + spectra_section(physics, comparison) + profiles_section(physics, comparison) +
         gradients_section(physics, comparison);
}

}  // namespace whorl::workflows
