#pragma once

#include <whorl/core/shape.h>
#include <whorl/workflows/support/chart.h>

#include <filesystem>
#include <optional>

namespace whorl::workflows {

/// Means of runs of points, so that a long run's page stays small.
Chart::Line thinned(const Chart::Line& line);

/// HTML on a run's metrics.jsonl: loss curves, throughput, and the gradients' noise if that was measured.
std::string training_sections(const std::filesystem::path& metrics, Index batch, Index values_per_sample,
                              std::optional<double> pod_loss);

}  // namespace whorl::workflows
