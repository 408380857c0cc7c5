// Lets signals pause a workflow, without changing how the program handles them afterwards.
#pragma once

#include <csignal>

namespace whorl::workflows {

/// From its construction, SIGUSR1 asks for a pause. Its destructor restores the program's own handlers, and drops a
/// request that has not been acted on, which would otherwise pause the next call.
class PauseSignals {
 public:
  PauseSignals();
  ~PauseSignals();
  PauseSignals(const PauseSignals&) = delete;
  PauseSignals& operator=(const PauseSignals&) = delete;

  /// Makes SIGINT and SIGTERM ask for a pause too. Call it once there is something to save or clean up.
  void catch_interrupts();
  /// Gives SIGINT and SIGTERM back to the program's own handlers.
  void release_interrupts();

 private:
  struct sigaction earlier_usr1_{};
  struct sigaction earlier_int_{};
  struct sigaction earlier_term_{};
  bool catches_interrupts_ = false;
};

}  // namespace whorl::workflows
