#pragma once

#include <whorl/core/shape.h>

#include <filesystem>
#include <fstream>
#include <string_view>

namespace whorl::nn {

/// A run's numbers as TensorBoard reads them: `tensorboard --logdir RUN`.
class EventLog {
 public:
  /// Drops the events after `steps_taken`, whose steps are about to be taken again.
  EventLog(const std::filesystem::path& folder, Index steps_taken);

  void log(std::string_view tag, Index step, double value);

 private:
  std::filesystem::path path_;
  std::ofstream file_;
};

}  // namespace whorl::nn
