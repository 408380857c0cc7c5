#include <whorl/nn/train/pause.h>

#include <atomic>
#include <csignal>

namespace whorl::nn {
namespace {

std::atomic<int> caught = 0;

}

void pause_on(std::initializer_list<int> signals) {
  for (const int signal : signals) {
    struct sigaction action{};
    action.sa_handler = [](int number) { caught = number; };
    action.sa_flags = static_cast<int>(signal == SIGINT ? SA_RESTART | SA_RESETHAND : SA_RESTART);
    sigaction(signal, &action, nullptr);
  }
}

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
