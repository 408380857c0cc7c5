// Counters of GPU launches and host waits, for tests and profiles.
#pragma once

#include <whorl/core/shape.h>

namespace whorl::detail {

/// Counts what a thread has asked of GPUs so far.
struct Activity {
  Index launches = 0;  ///< Kernels, copies and calls of cuDNN and cuBLAS.
  Index host_waits = 0;
};

/// Returns the calling thread's counters.
Activity& activity();

}  // namespace whorl::detail
