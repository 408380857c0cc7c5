#pragma once

namespace whorl::emulator {

/// Fills every `__shared__` variable of the program with NaN.
void poison_shared_memory();

}  // namespace whorl::emulator
