#include <whorl/io/support/interruption.h>
#include <whorl/nn/train/pause.h>

#include <atomic>
#include <csignal>

namespace whorl::nn {
namespace {

std::atomic<int> caught = 0;
std::atomic<bool> was_interrupted = false;
std::atomic<bool> may_end = true;

}  // namespace

void pause_on(std::initializer_list<int> signals) {
  for (const int signal : signals) {
    struct sigaction action{};
    if (signal == SIGINT) was_interrupted = false;
    action.sa_handler = [](int number) {
      if (number == SIGINT && was_interrupted.exchange(true) && may_end)
        io::detail::remove_unfinished_files_and_end(number);
      caught = number;
    };
    action.sa_flags = SA_RESTART | SA_NODEFER;
    sigaction(signal, &action, nullptr);
  }
}

void detail::never_end_on_interrupts() { may_end = false; }

int detail::take_pause_signal() { return caught.exchange(0); }

std::string detail::signal_name(int signal) {
  switch (signal) {
    case SIGINT: return "SIGINT";
    case SIGTERM: return "SIGTERM";
    case SIGUSR1: return "SIGUSR1";
    default: return "signal " + std::to_string(signal);
  }
}

}  // namespace whorl::nn
