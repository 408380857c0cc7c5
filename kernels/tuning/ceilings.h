// What this machine can do at best, measured, for a kernel's figures to be set against.
#pragma once

#include <whorl/core/view.h>

namespace whorl::kernels {

/// Bytes read and written a second, by the faster of a copy and a kernel that scales. `floats` should outgrow the
/// caches.
double memory_ceiling(Device device, Index floats = Index{1} << 27);

/// Floating-point operations a second. On the CPU, those of the register block in the L1 cache, on all threads. On a
/// GPU, those of the fastest variant of a convolution with `size` channels and `size` cells along each edge. Variants
/// whose names start with "lab" are students', and may return without doing the work.
double arithmetic_ceiling(Device device, DType dtype, Index size = 512);

}  // namespace whorl::kernels
