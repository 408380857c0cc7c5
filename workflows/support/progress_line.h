// Shows a program's progress and messages on standard error.
#pragma once

#include <whorl/workflows/support/context.h>
#include <whorl/workflows/support/progress_display.h>
#include <whorl/workflows/support/timing.h>

#include <mutex>
#include <thread>

namespace whorl::workflows {

/// Writes a line to standard error, or drops it if that cannot be written.
void print_message(const std::string& text);

/// Drives a `ProgressDisplay` from a thread of its own, so that even one long step shows a sign of life. Any thread may
/// call the members. Text that standard error does not take is dropped.
class ProgressLine {
 public:
  ProgressLine();
  /// Writes elsewhere than to standard error.
  explicit ProgressLine(ProgressDisplay::Output output);
  ~ProgressLine();
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;

  void note(const WorkDone& work);
  void note_status(std::string line, bool is_last);
  void say(const std::string& text);

  /// Calls `print`, which writes to standard output, while the progress line is off the terminal that they share.
  void make_way_for(const std::function<void()>& print);

 private:
  void tick_until(const std::stop_token& stop);

  Stopwatch clock_;
  std::mutex mutex_;
  ProgressDisplay display_;
  std::jthread ticker_;
};

/// Returns callbacks that show messages and progress on the line, and keep it alive.
Callbacks callbacks_for(const std::shared_ptr<ProgressLine>& line);

}  // namespace whorl::workflows
