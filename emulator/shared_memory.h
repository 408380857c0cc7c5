#pragma once

#include <cstddef>

namespace whorl::emulator {

/// Fills every `__shared__` variable of the program, and the dynamic shared memory, with NaN.
void poison_shared_memory();

/// For the next grid. It is exactly as large, so that AddressSanitizer sees overruns.
void size_dynamic_shared_memory(std::size_t bytes);

}  // namespace whorl::emulator
