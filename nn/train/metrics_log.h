#pragma once

#include <whorl/nn/train/event_log.h>
#include <whorl/nn/train/fit.h>

#include <filesystem>
#include <fstream>

namespace whorl::nn {

/// A run's metrics.jsonl, and the same for TensorBoard.
class MetricsLog {
 public:
  /// Drops the lines after `steps_taken`, whose steps are about to be taken again.
  MetricsLog(const std::filesystem::path& folder, Index steps_taken);

  void log_step(const Progress& progress, const std::string& checksum);
  void log_validation(const Progress& progress, double loss);

  /// The last step whose validation was kept, or -1.
  Index validated_step() const { return validated_step_; }
  /// So that no checkpoint outlasts the lines before it.
  void flush_to_disk() const;

 private:
  void append(const std::string& line);

  std::filesystem::path path_;
  std::ofstream file_;
  EventLog events_;
  Index validated_step_ = -1;
};

}  // namespace whorl::nn
