#include <fmt/format.h>
#include <whorl/workflows/support/progress_display.h>
#include <whorl/workflows/support/text.h>

#include <algorithm>
#include <cmath>
#include <utility>

namespace whorl::workflows {
namespace {

constexpr double quiet_seconds = 2;
constexpr double terminal_interval = 0.2;
constexpr double log_interval = 5;

}  // namespace

void ProgressDisplay::note(const WorkDone& work, double seconds) {
  if (work.has_ended) {
    loop_.reset();
    return;
  }
  if (!loop_) loop_ = Loop{.began = seconds, .advanced = seconds};
  if (work.done != loop_->work.done) loop_->advanced = seconds;
  loop_->work = work;
}

void ProgressDisplay::note_status(std::string line, bool is_last, double seconds) {
  if (status_.empty() || is_last) show(line, seconds);
  if (is_last && std::exchange(is_open_, false)) output_.write("\n");
  status_ = is_last ? "" : std::move(line);
  status_noted_ = seconds;
}

void ProgressDisplay::tick(double seconds) {
  if (seconds < quiet_seconds && status_.empty()) return;
  const double interval = output_.width ? terminal_interval : log_interval;
  if (!shown_ || seconds >= *shown_ + interval) show(current_line(seconds), seconds);
}

void ProgressDisplay::say(const std::string& text) {
  erase();
  output_.write(text + '\n');
}

void ProgressDisplay::erase() {
  if (std::exchange(is_open_, false)) output_.write("\r\033[K");
}

std::string ProgressDisplay::current_line(double seconds) const {
  // A short loop, such as a quick validation, does not take the place of the status.
  if (loop_ && (status_.empty() || seconds - loop_->began >= quiet_seconds)) {
    const WorkDone& work = loop_->work;
    const double share = static_cast<double>(work.done) / static_cast<double>(std::max<Index>(work.total, 1));
    const std::string start = fmt::format("{}  {:.0f}%", work.activity, std::min(100., std::floor(100 * share)));
    // The pace is that of the finished parts. If they give no estimate, or it has run out, the time spent is shown.
    const double left = share > 0 ? loop_->began + (loop_->advanced - loop_->began) / share - seconds : -1;
    return left >= 0 ? fmt::format("{}  {} left", start, format_duration(std::ceil(left)))
                     : fmt::format("{}  {} so far", start, format_duration(seconds - loop_->began));
  }
  if (status_.empty()) return fmt::format("Working  {} so far", format_duration(seconds));
  const double age = seconds - status_noted_;
  return age < quiet_seconds ? status_ : fmt::format("{}  ({} ago)", status_, format_duration(age));
}

void ProgressDisplay::show(const std::string& line, double seconds) {
  shown_ = seconds;
  is_open_ = static_cast<bool>(output_.width);
  // A line that wraps cannot be rewritten.
  output_.write(is_open_ ? fmt::format("\r{}\033[K", line.substr(0, output_.width())) : line + '\n');
}

}  // namespace whorl::workflows
