// Writing a run's metrics.jsonl, and the same numbers for TensorBoard.
#pragma once

#include <whorl/nn/train/event_log.h>
#include <whorl/nn/train/fit.h>

#include <filesystem>

namespace whorl::nn {

class MetricsLog {
 public:
  /// Opens the folder's logs for appending. Drops the lines after `steps_taken`, whose steps are about to be taken
  /// again.
  MetricsLog(const std::filesystem::path& folder, Index steps_taken);

  void log_step(const Progress& progress, const std::string& checksum);
  void log_validation(const Progress& progress, double loss);

  /// Returns the last step that had a validation line when the log was opened, or -1.
  Index validated_step() const { return validated_step_; }
  /// Call this before saving a checkpoint, so that a crash cannot keep the checkpoint and lose the lines before it.
  void flush_to_disk() const;

 private:
  io::LogFile open(const std::filesystem::path& path, Index steps_taken);
  void append(const std::string& line) { file_.append(line + '\n'); }

  Index validated_step_ = -1;  // is set as the file is opened
  io::LogFile file_;
  EventLog events_;
};

}  // namespace whorl::nn
