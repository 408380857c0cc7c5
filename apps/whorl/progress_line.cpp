#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>
#include <whorl/apps/whorl/progress_line.h>
#include <whorl/workflows/support/text.h>

#include <algorithm>
#include <cmath>
#include <utility>

namespace whorl::app {
namespace {

/// A line that wraps cannot be rewritten.
std::size_t terminal_width() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col - 1 : std::string::npos;
}

}  // namespace

ProgressLine::ProgressLine() : on_terminal_(isatty(STDERR_FILENO) != 0) {}

ProgressLine::~ProgressLine() {
  if (is_open_) std::fputc('\n', stderr);
}

void ProgressLine::show(const nn::Progress& progress) {
  if (first_ && progress.fraction < 1 && progress.seconds - shown_at_ < (on_terminal_ ? 0.2 : 5)) return;
  shown_at_ = progress.seconds;
  if (!first_) first_ = progress;

  // The time left goes by this invocation's pace, since an earlier one may have run on another machine.
  const nn::Progress since = progress.fraction > first_->fraction ? *first_ : nn::Progress{};
  const double pace = (progress.seconds - since.seconds) / (progress.fraction - since.fraction);
  const std::string line =
      fmt::format("{:3.0f}%  step {}  loss {:.4g}{}  {:.{}f} samples/s  {} left",
                  std::min(100., std::floor(100 * progress.fraction)), progress.step, progress.loss,
                  progress.validation_loss ? fmt::format("  validation {:.4g}", *progress.validation_loss) : "",
                  progress.samples_per_second, progress.samples_per_second < 100 ? 2 : 0,
                  workflows::format_duration(pace * std::max(0., 1 - progress.fraction)));
  if (on_terminal_) {
    fmt::print(stderr, "\r{}\033[K", line.substr(0, terminal_width()));
    is_open_ = true;
  } else {
    fmt::print(stderr, "{}\n", line);
  }
}

void ProgressLine::interrupt(const std::string& text) {
  fmt::print(stderr, "{}{}\n", std::exchange(is_open_, false) ? "\n" : "", text);
}

}  // namespace whorl::app
