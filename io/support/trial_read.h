// Lets a program that must not end, such as an interpreter, survive a file that crashes the HDF5 library.
#pragma once

#include <functional>

namespace whorl::io::detail {

/// Runs `read` in a forked copy of this process. If a `CrashGuard` ends that copy, this throws its message as an
/// InputError. Any other outcome is left for the real read to meet. No other thread may be reading a file meanwhile.
void read_in_a_copy(const std::function<void()>& read);

}  // namespace whorl::io::detail
