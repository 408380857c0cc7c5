#pragma once

#include <whorl/core/shape.h>

namespace whorl::detail {

/// What a thread has asked of GPUs so far.
struct Activity {
  Index launches = 0;  ///< Kernels, copies and calls of cuDNN and cuBLAS.
  Index host_waits = 0;
};

/// This thread's.
Activity& activity();

}  // namespace whorl::detail
