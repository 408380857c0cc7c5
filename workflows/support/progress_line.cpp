#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>
#include <whorl/nn/train/fit.h>
#include <whorl/workflows/support/progress_line.h>
#include <whorl/workflows/support/text.h>

#include <cmath>

#include <cerrno>
#include <condition_variable>
#include <csignal>
#include <utility>

namespace whorl::workflows {
namespace {

/// Writes as much as standard error takes. If that is a pipe with no reader, the signal for it is discarded.
void write_to_standard_error(const std::string& text) {
  sigset_t broken_pipe;
  sigset_t earlier;
  sigemptyset(&broken_pipe);
  sigaddset(&broken_pipe, SIGPIPE);
  pthread_sigmask(SIG_BLOCK, &broken_pipe, &earlier);
  for (std::string_view rest = text; !rest.empty();) {
    const ssize_t written = write(STDERR_FILENO, rest.data(), rest.size());
    if (written < 0 && errno == EINTR) continue;
    if (written <= 0) {
      constexpr timespec no_wait{};
      sigtimedwait(&broken_pipe, nullptr, &no_wait);
      break;
    }
    rest.remove_prefix(written);
  }
  pthread_sigmask(SIG_SETMASK, &earlier, nullptr);
}

std::size_t terminal_width() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col - 1 : std::string::npos;
}

/// The time left goes by the pace since `first`, because an earlier invocation may have run on another machine.
std::string training_status(const nn::Progress& progress, const nn::Progress& first) {
  const nn::Progress since = progress.fraction > first.fraction ? first : nn::Progress{};
  const double pace = (progress.seconds - since.seconds) / (progress.fraction - since.fraction);
  return fmt::format("{:3.0f}%  step {}  loss {:.4g}{}  {:.{}f} samples/s  {} left",
                     std::min(100., std::floor(100 * progress.fraction)), progress.step, progress.loss,
                     progress.validation_loss ? fmt::format("  validation {:.4g}", *progress.validation_loss) : "",
                     progress.samples_per_second, progress.samples_per_second < 100 ? 2 : 0,
                     format_duration(pace * std::max(0., 1 - progress.fraction)));
}

}  // namespace

void print_message(const std::string& text) { write_to_standard_error(text + '\n'); }

ProgressLine::ProgressLine()
    : ProgressLine({.write = write_to_standard_error, .width = isatty(STDERR_FILENO) != 0 ? terminal_width : nullptr}) {
}

ProgressLine::ProgressLine(ProgressDisplay::Output output)
    : display_(std::move(output)), ticker_([this](const std::stop_token& stop) { tick_until(stop); }) {}

ProgressLine::~ProgressLine() {
  ticker_.request_stop();
  ticker_.join();
  display_.erase();
}

void ProgressLine::note(const WorkDone& work) {
  const std::scoped_lock lock(mutex_);
  display_.note(work, clock_.seconds());
}

void ProgressLine::note_status(std::string line, bool is_last) {
  const std::scoped_lock lock(mutex_);
  display_.note_status(std::move(line), is_last, clock_.seconds());
}

void ProgressLine::say(const std::string& text) {
  const std::scoped_lock lock(mutex_);
  display_.say(text);
}

void ProgressLine::make_way_for(const std::function<void()>& print) {
  const std::scoped_lock lock(mutex_);
  display_.erase();
  print();
}

void ProgressLine::tick_until(const std::stop_token& stop) {
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, nullptr);  // Signals are for the threads that do the work.
  std::condition_variable_any never;
  std::unique_lock lock(mutex_);
  while (!never.wait_for(lock, stop, std::chrono::milliseconds(100), [&] { return stop.stop_requested(); }))
    display_.tick(clock_.seconds());
}

Callbacks callbacks_for(const std::shared_ptr<ProgressLine>& line) {
  return {.on_message = [line](const std::string& text) { line->say(text); },
          .on_progress =
              [line, first = std::optional<nn::Progress>()](const nn::Progress& progress) mutable {
                if (!first) first = progress;
                line->note_status(training_status(progress, *first), /*is_last=*/progress.fraction >= 1);
              },
          .on_work = [line](const WorkDone& work) { line->note(work); }};
}

}  // namespace whorl::workflows
