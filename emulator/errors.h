// The emulator's error messages.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <string>

namespace whorl::emulator {

/// Prints why a call is about to return an error, since a status code cannot say that.
inline void explain(const std::string& message) {
  static_cast<void>(std::fputs(("CUDA emulator: " + message + "\n").c_str(), stderr));
}

/// Ends the process on a fault whose effect on a GPU is undefined, leaving the stack for a debugger.
[[noreturn]] inline void fault(const std::string& message) {
  explain(message);
  std::abort();
}

}  // namespace whorl::emulator
