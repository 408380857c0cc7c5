#pragma once

#include <sys/types.h>
#include <whorl/core/device.h>
#include <whorl/workflows/options/option.h>

#include <csignal>
#include <filesystem>

namespace whorl::workflows {

/// A child process, which never outlives its parent.
class Process {
 public:
  struct Ending {
    int status = 0;
    int signal = 0;  ///< That ended it, or 0.
  };

  struct Launch {
    std::filesystem::path program;
    Words command;  ///< From the program's name on.
    Words environment;
    std::filesystem::path log;      ///< Replaced by all that it prints.
    int shutdown_signal = SIGKILL;  ///< What it is sent when this object or this thread ends.
  };

  explicit Process(Launch launch);
  /// `whorl` again, as a job of one rank, so that nothing which ends it can end its parent. It sees no GPU but
  /// `device`.
  Process(const Words& arguments, Device device, const std::filesystem::path& log);
  ~Process();
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;

  /// Nothing while it runs.
  std::optional<Ending> poll();
  void send(int signal) const;
  void request_shutdown() const { send(shutdown_signal_); }

 private:
  int shutdown_signal_;
  pid_t id_ = 0;  // 0 once it has ended
};

}  // namespace whorl::workflows
