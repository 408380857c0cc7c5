// Writing scalars to an event file, which TensorBoard reads.
#pragma once

#include <whorl/core/shape.h>
#include <whorl/io/support/log_file.h>

#include <filesystem>
#include <string_view>

namespace whorl::nn {

class EventLog {
 public:
  /// Opens the folder's event file for appending. Drops the events after `steps_taken`, whose steps are about to be
  /// taken again.
  EventLog(const std::filesystem::path& folder, Index steps_taken);

  void log(std::string_view tag, Index step, double value);

 private:
  io::LogFile file_;
};

}  // namespace whorl::nn
