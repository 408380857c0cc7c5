// The report's sections on dynamics and on parameters. Each function returns HTML, or "" where it does not apply.
#pragma once

#include <whorl/workflows/report/reconstructions.h>
#include <whorl/workflows/report/report_writer.h>

namespace whorl::workflows {

/// Judges a rollout of up to so many steps: its correlation, energy, spectra, mean and r.m.s. fields, and a probe.
std::string long_rollout_sections(const Report& report, const io::Dataset& data, const Reconstructions& fields,
                                  Index steps);

/// Shows a small latent of an autoencoder or of a reduced-order model: its trajectories, their frequencies, and the
/// field that each value stands for, beside the POD modes.
std::string latent_sections(const Report& report, const io::Dataset& data, const Reconstructions& fields);

/// Plots the error against each parameter.
std::string parameter_section(const Report& report, const ReportSubject& subject);

}  // namespace whorl::workflows
