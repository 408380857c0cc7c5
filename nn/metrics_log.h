#pragma once

#include <whorl/nn/fit.h>

#include <filesystem>
#include <fstream>

namespace whorl::nn {

/// A run's metrics.jsonl.
class MetricsLog {
 public:
  /// Drops the lines after `steps_taken`, whose steps are about to be taken again.
  MetricsLog(const std::filesystem::path& folder, Index steps_taken);

  void log_step(const Progress& progress);
  void log_validation(const Progress& progress, double loss);

 private:
  void append(const std::string& line);

  std::filesystem::path path_;
  std::ofstream file_;
};

}  // namespace whorl::nn
