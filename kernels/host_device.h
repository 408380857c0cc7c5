// Helpers for code that is compiled for both the host and the device.
#pragma once

/// Marks a function that both the CPU and the CUDA variants of an op call.
#ifdef __CUDACC__
#define WHORL_HOST_DEVICE __host__ __device__
#else
#define WHORL_HOST_DEVICE
#endif

namespace whorl::kernels {

/// Stores one value of an `Output`, or adds to it if `accumulate` is set.
template <class T>
WHORL_HOST_DEVICE void put(T& place, float value, bool accumulate) {
  place = T(accumulate ? place + value : value);
}

}  // namespace whorl::kernels
