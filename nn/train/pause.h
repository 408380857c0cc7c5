// Pausing a training run on a signal.
#pragma once

#include <initializer_list>
#include <string>

namespace whorl::nn {

/// Stops these signals from ending the process. When one reaches any rank, `fit` saves on all ranks at the same step
/// and returns. A second SIGINT ends the process at once.
void pause_on(std::initializer_list<int> signals);

namespace detail {

/// From now on a second SIGINT does not end the process, which an interpreter needs.
void never_end_on_interrupts();

/// Returns the signal that has come since the last call, or 0.
int take_pause_signal();

/// Returns a name such as "SIGUSR1".
std::string signal_name(int signal);

}  // namespace detail
}  // namespace whorl::nn
