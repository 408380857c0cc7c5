#include <pthread.h>
#include <unistd.h>
#include <whorl/io/support/crash_guard.h>
#include <whorl/io/support/input_file.h>
#include <whorl/io/support/interruption.h>

#include <array>
#include <atomic>
#include <csignal>
#include <mutex>
#include <thread>
#include <vector>

namespace whorl::io::detail {
namespace {

constexpr std::array crash_signals{SIGSEGV, SIGBUS, SIGFPE, SIGABRT};
std::array<struct sigaction, crash_signals.size()> earlier_actions;

thread_local const CrashGuard* own_guard = nullptr;
std::mutex watched_mutex;  // keeps the watched guard alive while the watchdog looks at it
const CrashGuard* watched_guard = nullptr;
std::atomic<std::uint64_t> returned_calls = 0;

/// Uses only what a signal handler may.
[[noreturn]] void exit_for_damage(const CrashGuard& guard, std::string_view symptom) {
  using Text = std::string_view;
  for (const Text text : {Text("Error: "), Text(guard.file()), Text(" is damaged: the library that reads it "), symptom,
                          Text(". Copy it again.\n")}) {
    [[maybe_unused]] const ssize_t ignored = write(STDERR_FILENO, text.data(), text.size());
  }
  remove_unfinished_files();
  _exit(2);
}

void on_crash(int signal, siginfo_t* cause, void* /*context*/) {
  const bool is_fault = cause->si_code > 0;
  if (own_guard != nullptr && (is_fault || cause->si_pid == getpid())) exit_for_damage(*own_guard, "crashed");
  sigaction(signal, &earlier_actions[std::ranges::find(crash_signals, signal) - crash_signals.begin()], nullptr);
  if (!is_fault) static_cast<void>(std::raise(signal));  // a fault happens again by itself
}

/// One call may rightly take long in a large file, as when it counts millions of chunks.
double seconds_allowed(const std::string& file) {
  const auto megabytes = static_cast<double>(stamp_if_any(file).value_or(FileStamp()).bytes) / 1e6;
  return std::min(10 + megabytes, 600.0);
}

void* watch_for_loops(void* /*unused*/) {
  std::uint64_t calls = 0;
  double since = 0;
  for (;; std::this_thread::sleep_for(std::chrono::seconds(1))) {
    const std::scoped_lock lock(watched_mutex);
    if (watched_guard == nullptr) continue;
    if (const std::uint64_t now = returned_calls; std::exchange(calls, now) != now) {
      since = watched_guard->seconds_used();
    } else if (watched_guard->seconds_used() - since > seconds_allowed(watched_guard->file())) {
      exit_for_damage(*watched_guard, "does not return");
    }
  }
}

void start_watchdog() {
  // A default stack would take 8 MiB of a limit on virtual memory.
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, std::size_t{1} << 19U);
  if (pthread_t watchdog{}; pthread_create(&watchdog, &attributes, watch_for_loops, nullptr) == 0)
    pthread_detach(watchdog);
  pthread_attr_destroy(&attributes);
}

void start_guarding() {
  struct sigaction action{};
  action.sa_sigaction = on_crash;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK;
  for (std::size_t i = 0; i < crash_signals.size(); ++i) {
    struct sigaction earlier{};
    sigaction(crash_signals[i], &action, &earlier);
    if (earlier.sa_sigaction != on_crash) earlier_actions[i] = earlier;
  }
  start_watchdog();
}

/// Lets the handler run after an endless recursion has used up the thread's stack.
class SignalStack {
 public:
  SignalStack() {
    if (stack_t present{}; sigaltstack(nullptr, &present) != 0 || present.ss_flags != SS_DISABLE) return;
    room_.resize(std::size_t{1} << 16U);
    const stack_t stack{.ss_sp = room_.data(), .ss_size = room_.size()};
    sigaltstack(&stack, nullptr);
  }
  ~SignalStack() {
    const stack_t none{.ss_flags = SS_DISABLE};
    if (!room_.empty()) sigaltstack(&none, nullptr);
  }
  SignalStack(const SignalStack&) = delete;
  SignalStack& operator=(const SignalStack&) = delete;

 private:
  std::vector<std::byte> room_;
};

void set_guard(const CrashGuard* guard) {
  const std::scoped_lock lock(watched_mutex);
  watched_guard = own_guard = guard;
  CrashGuard::note_progress();
}

}  // namespace

CrashGuard::CrashGuard(std::string file) : file_(std::move(file)), outer_(own_guard) {
  // A forked child needs a watchdog of its own, and must not inherit the mutex from its parent's.
  static std::atomic<bool> is_started = false;
  [[maybe_unused]] static const int registered =
      pthread_atfork([] { watched_mutex.lock(); }, [] { watched_mutex.unlock(); },
                     [] {
                       watched_mutex.unlock();
                       is_started = false;
                     });
  if (!is_started.exchange(true)) start_guarding();
  thread_local const SignalStack stack;
  pthread_getcpuclockid(pthread_self(), &clock_);
  set_guard(this);
}

CrashGuard::~CrashGuard() { set_guard(outer_); }

void CrashGuard::note_progress() noexcept { returned_calls.fetch_add(1, std::memory_order_relaxed); }

double CrashGuard::seconds_used() const {
  timespec time{};
  clock_gettime(clock_, &time);
  return static_cast<double>(time.tv_sec) + 1e-9 * static_cast<double>(time.tv_nsec);
}

}  // namespace whorl::io::detail
