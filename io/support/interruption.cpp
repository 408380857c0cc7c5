#include <unistd.h>
#include <whorl/io/support/interruption.h>

#include <array>
#include <atomic>
#include <csignal>

namespace whorl::io::detail {
namespace {

std::array<std::atomic<const char*>, 16> noted{};
std::atomic<bool> is_ending = false;

void replace_one(const char* from, const char* to) {
  for (std::atomic<const char*>& slot : noted) {
    const char* expected = from;
    if (slot.compare_exchange_strong(expected, to)) return;
  }
}

void remove_and_end(int signal) {
  is_ending = true;
  for (const std::atomic<const char*>& slot : noted) {
    if (const char* path = slot.load()) unlink(path);
  }
  static_cast<void>(std::signal(signal, SIG_DFL));
  static_cast<void>(std::raise(signal));
  _exit(128 + signal);  // a container's first process survives that
}

}  // namespace

void remove_unfinished_files_on_signals() {
  for (const int signal : {SIGHUP, SIGINT, SIGTERM}) {
    struct sigaction action{};
    if (sigaction(signal, nullptr, &action) != 0 || action.sa_handler != SIG_DFL) continue;
    action.sa_handler = remove_and_end;
    action.sa_flags = SA_NODEFER;
    sigaction(signal, &action, nullptr);
  }
}

void note_unfinished_file(const char* path) { replace_one(nullptr, path); }

void forget_unfinished_file(const char* path) {
  replace_one(path, nullptr);
  while (is_ending) pause();  // the handler may still be reading the text, on another thread
}

}  // namespace whorl::io::detail
