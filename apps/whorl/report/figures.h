// The sections of the report, as HTML. One with nothing to show says why.
#pragma once

#include <whorl/apps/whorl/report/numbers.h>

#include <filesystem>

namespace whorl::app {

std::string errors_section(const Json& physics);
std::string slices_section(const Reconstructions& some);
std::string spectra_section(const Json& physics, const Reconstructions& some);
std::string profiles_section(const Json& physics, const Reconstructions& some);
std::string gradients_section(const Json& physics, const Reconstructions& some);
/// Loss curves and throughput.
std::string training_section(const std::filesystem::path& metrics, Index batch, Index values_per_sample,
                             double pod_loss);

}  // namespace whorl::app
