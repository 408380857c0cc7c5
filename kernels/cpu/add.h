// Vector addition on a single thread.
#pragma once

#include <whorl/core/shape.h>

namespace whorl::kernels::cpu {

/// Adds `terms` to `into` without the thread pool, for work such as an all-reduce that overlaps the kernels.
void add_on_this_thread(float* into, const float* terms, Index count);

}  // namespace whorl::kernels::cpu
