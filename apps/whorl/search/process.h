#pragma once

#include <sys/types.h>
#include <whorl/apps/whorl/flag.h>
#include <whorl/core/device.h>

#include <filesystem>

namespace whorl::app {

/// `whorl` again, as a job of one rank, so that nothing which ends it can end its parent. It never outlives that.
class Process {
 public:
  struct Ending {
    int status = 0;
    int signal = 0;  ///< That ended it, or 0.
  };

  /// It sees no GPU but `device`. All that it prints replaces the log.
  Process(const Words& arguments, Device device, const std::filesystem::path& log);
  ~Process();
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;

  /// Nothing while it runs.
  std::optional<Ending> poll();
  void send(int signal) const;

 private:
  pid_t id_ = 0;  // 0 once it has ended
};

}  // namespace whorl::app
