#pragma once

/// Marks a function that both the CPU and the CUDA variants of an op call.
#ifdef __CUDACC__
#define WHORL_HOST_DEVICE __host__ __device__
#else
#define WHORL_HOST_DEVICE
#endif

namespace whorl::kernels {

/// Stores a value of an `Output`.
WHORL_HOST_DEVICE inline void put(float& place, float value, bool accumulate) {
  place = accumulate ? place + value : value;
}

}  // namespace whorl::kernels
