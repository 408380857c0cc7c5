// Decides what a program shows of its progress, and when.
#pragma once

#include <whorl/core/progress_meter.h>

#include <functional>
#include <optional>
#include <string>

namespace whorl::workflows {

/// Stays silent for two seconds. After that, one line is rewritten on a terminal, and a log gets a line every five
/// seconds. The caller owns the clock, and passes the `seconds` since the program started.
class ProgressDisplay {
 public:
  struct Output {
    std::function<void(const std::string&)> write;
    /// Returns how many characters fit in a line of the terminal. Empty for a log.
    std::function<std::size_t()> width;
  };

  explicit ProgressDisplay(Output output) : output_(std::move(output)) {}

  /// Takes a meter's report, which the next `tick` may show.
  void note(const WorkDone& work, double seconds);
  /// Takes a line that the program words itself, such as training's loss. The first such line is shown at once. So is
  /// the last, which stays on a terminal.
  void note_status(std::string line, bool is_last, double seconds);
  /// Shows the latest state if that is due. Call it several times a second.
  void tick(double seconds);

  /// Prints a message on a line of its own.
  void say(const std::string& text);
  /// Takes the line off a terminal until the next `tick`.
  void erase();

 private:
  /// The loop that is running.
  struct Loop {
    WorkDone work;
    double began;
    double advanced;  ///< When a part was last finished.
  };

  std::string current_line(double seconds) const;
  void show(const std::string& line, double seconds);

  Output output_;
  std::optional<Loop> loop_;
  std::string status_;
  double status_noted_ = 0;
  std::optional<double> shown_;  ///< When a line was last shown.
  bool is_open_ = false;         ///< The cursor stands at the end of a line that will be rewritten.
};

}  // namespace whorl::workflows
