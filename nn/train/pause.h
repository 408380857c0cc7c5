#pragma once

#include <initializer_list>
#include <string>

namespace whorl::nn {

/// From now on these signals do not end the process. One that reaches any rank makes `fit` save on all at the same
/// step, and return. A second SIGINT ends the process at once.
void pause_on(std::initializer_list<int> signals);

namespace detail {

/// The signal that has come since the last call, or 0.
int take_pause_signal();

/// "SIGUSR1"
std::string signal_name(int signal);

}  // namespace detail
}  // namespace whorl::nn
