#include <unistd.h>
#include <whorl/io/support/interruption.h>

#include <array>
#include <atomic>
#include <csignal>
#include <mutex>

namespace whorl::io::detail {
namespace {

constexpr std::array ending_signals{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGXCPU};

// A handler can use only a table of fixed size. Paths beyond it are left for the next writer to remove.
std::array<std::atomic<const char*>, 1024> noted{};
std::atomic<pid_t> noting_process = 0;
std::atomic<bool> is_ending = false;

std::mutex handlers_mutex;
int handler_users = 0;

void replace_one(const char* from, const char* to) {
  for (std::atomic<const char*>& slot : noted) {
    const char* expected = from;
    if (slot.compare_exchange_strong(expected, to)) return;
  }
}

void replace_handlers(sighandler_t from, sighandler_t to) {
  for (const int signal : ending_signals) {
    struct sigaction action{};
    if (sigaction(signal, nullptr, &action) != 0 || action.sa_handler != from) continue;
    action.sa_handler = to;
    action.sa_flags = SA_NODEFER;
    sigemptyset(&action.sa_mask);
    sigaction(signal, &action, nullptr);
  }
}

}  // namespace

void remove_unfinished_files() {
  is_ending = true;
  for (const auto remove : {unlink, rmdir}) {
    for (const std::atomic<const char*>& slot : noted) {
      // A child that was just forked has a copy of the table, but the files are its parent's.
      if (const char* path = slot.load(); path != nullptr && getpid() == noting_process) remove(path);
    }
  }
}

void remove_unfinished_files_and_end(int signal) {
  remove_unfinished_files();
  static_cast<void>(std::signal(signal, SIG_DFL));
  static_cast<void>(std::raise(signal));
  _exit(128 + signal);  // a container's first process survives that
}

void remove_unfinished_files_on_signals() {
  const std::scoped_lock lock(handlers_mutex);
  noting_process = getpid();
  ++handler_users;
  replace_handlers(SIG_DFL, remove_unfinished_files_and_end);
}

void stop_removing_if_unused() {
  const std::scoped_lock lock(handlers_mutex);
  if (handler_users == 0) replace_handlers(remove_unfinished_files_and_end, SIG_DFL);
}

RemovedOnSignal::RemovedOnSignal(const std::filesystem::path& path) : path_(std::filesystem::absolute(path)) {
  remove_unfinished_files_on_signals();
  replace_one(nullptr, path_.c_str());
}

RemovedOnSignal::~RemovedOnSignal() {
  replace_one(path_.c_str(), nullptr);
  while (is_ending) pause();  // the handler may still be reading the text, on another thread
  const std::scoped_lock lock(handlers_mutex);
  if (--handler_users == 0) replace_handlers(remove_unfinished_files_and_end, SIG_DFL);
}

}  // namespace whorl::io::detail
