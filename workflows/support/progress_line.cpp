#include <sys/ioctl.h>
#include <unistd.h>
#include <whorl/workflows/support/progress_line.h>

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

}  // namespace

void print_message(const std::string& text) { write_to_standard_error(text + '\n'); }

ProgressLine::ProgressLine()
    : display_({.write = write_to_standard_error, .width = isatty(STDERR_FILENO) != 0 ? terminal_width : nullptr}),
      ticker_([this](const std::stop_token& stop) { tick_until(stop); }) {}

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

}  // namespace whorl::workflows
