// Runs the threads of a kernel on the host.
#pragma once

#include <vector_types.h>

#include <functional>

namespace whorl::emulator {

/// Runs `body` as each thread of a kernel. One grid runs at a time.
void run_grid(dim3 grid, dim3 block, const std::function<void()>& body);

}  // namespace whorl::emulator
