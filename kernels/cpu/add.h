#pragma once

#include <whorl/core/shape.h>

namespace whorl::kernels::cpu {

/// For work that runs beside the kernels, and must leave their threads to them.
void add_on_this_thread(float* into, const float* terms, Index count);

}  // namespace whorl::kernels::cpu
