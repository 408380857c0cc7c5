// Shows training's progress on standard error.
#pragma once

#include <whorl/nn/train/fit.h>

#include <optional>
#include <string>

namespace whorl::app {

/// On a terminal, one line is rewritten in place. In a log file, a new line comes every few seconds.
class ProgressLine {
 public:
  ProgressLine();
  ~ProgressLine();
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;

  void show(const nn::Progress& progress);
  /// Prints a message on a line of its own, below the progress line.
  void interrupt(const std::string& text);

 private:
  bool on_terminal_;
  bool is_open_ = false;  ///< The cursor stands at the end of the progress line.
  std::optional<nn::Progress> first_;
  double shown_at_ = 0;
};

}  // namespace whorl::app
