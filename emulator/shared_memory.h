// Shared memory, both static and dynamic.
#pragma once

#include <cstddef>

namespace whorl::emulator {

/// Fills every `__shared__` variable of the program, and the dynamic shared memory, with NaN.
void poison_shared_memory();

/// Allocates exactly `bytes` of dynamic shared memory for the next grid, so that AddressSanitizer sees overruns.
void size_dynamic_shared_memory(std::size_t bytes);

}  // namespace whorl::emulator
