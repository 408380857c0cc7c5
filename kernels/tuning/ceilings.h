// Measures the machine's roofline: its peak memory bandwidth and arithmetic rate.
#pragma once

#include <whorl/core/view.h>

namespace whorl::kernels {

/// Returns the bytes read and written per second, by the faster of a copy and a scaling kernel. `floats` should exceed
/// the caches.
double memory_ceiling(Device device, Index floats = Index{1} << 27);

/// Returns floating-point operations per second. On the CPU, this times the micro-kernel on data in the L1 cache, on
/// all threads. On a GPU, it times the fastest variant of a convolution with `size` channels and `size` cells along
/// each edge. Students' variants, whose names start with "lab", are left out, since they may skip the work.
double arithmetic_ceiling(Device device, DType dtype, Index size = 512);

}  // namespace whorl::kernels
