// Starting, watching and stopping child processes.
#pragma once

#include <sys/types.h>
#include <whorl/core/device.h>
#include <whorl/workflows/support/words.h>

#include <csignal>
#include <filesystem>
#include <optional>

namespace whorl::workflows {

/// A child process, which never outlives its parent.
class Process {
 public:
  struct Ending {
    int status = 0;
    int signal = 0;  ///< The signal that ended the child, or 0.
  };

  struct Launch {
    std::filesystem::path program;
    Words command;  ///< The program's name, and then its arguments.
    Words environment;
    std::filesystem::path log;      ///< Is replaced by the child's standard output and error.
    int shutdown_signal = SIGKILL;  ///< Is sent when this object, or the thread that made it, ends.
  };

  explicit Process(Launch launch);
  /// Starts the `whorl` program at this path as a separate job of one rank, whose failure cannot end the parent's job.
  /// The child sees no GPU but `device`.
  Process(const std::filesystem::path& program, const Words& arguments, Device device,
          const std::filesystem::path& log);
  ~Process();
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;

  /// Returns how the child ended, or nothing while it is still running.
  std::optional<Ending> poll();
  void send(int signal) const;
  void request_shutdown() const { send(shutdown_signal_); }

 private:
  int shutdown_signal_;
  pid_t id_ = 0;  // 0 once the child has ended
};

}  // namespace whorl::workflows
