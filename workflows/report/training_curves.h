// The report's sections on the course of training.
#pragma once

#include <whorl/core/shape.h>
#include <whorl/workflows/support/chart.h>

#include <filesystem>
#include <optional>

namespace whorl::workflows {

/// Averages neighbouring points of a long line, so that the page stays small.
Chart::Line thinned(const Chart::Line& line);

/// Returns HTML on a run's metrics.jsonl: loss curves, throughput, and the gradient noise if that was measured.
std::string training_sections(const std::filesystem::path& metrics, Index batch, Index values_per_sample,
                              std::optional<double> pod_loss);

}  // namespace whorl::workflows
