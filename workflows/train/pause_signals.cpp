#include <whorl/io/support/interruption.h>
#include <whorl/nn/train/pause.h>
#include <whorl/workflows/train/pause_signals.h>

#include <utility>

namespace whorl::workflows {

PauseSignals::PauseSignals() {
  sigaction(SIGUSR1, nullptr, &earlier_usr1_);
  nn::pause_on({SIGUSR1});
}

PauseSignals::~PauseSignals() {
  release_interrupts();
  sigaction(SIGUSR1, &earlier_usr1_, nullptr);
  io::detail::stop_removing_if_unused();
  nn::detail::take_pause_signal();
}

void PauseSignals::catch_interrupts() {
  if (std::exchange(catches_interrupts_, true)) return;
  sigaction(SIGINT, nullptr, &earlier_int_);
  sigaction(SIGTERM, nullptr, &earlier_term_);
  nn::pause_on({SIGINT, SIGTERM});
}

void PauseSignals::release_interrupts() {
  if (!std::exchange(catches_interrupts_, false)) return;
  sigaction(SIGINT, &earlier_int_, nullptr);
  sigaction(SIGTERM, &earlier_term_, nullptr);
}

}  // namespace whorl::workflows
