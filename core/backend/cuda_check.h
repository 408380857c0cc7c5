// Turns the CUDA runtime's error codes into exceptions.
#pragma once

#include <cuda_runtime_api.h>
#include <whorl/core/error.h>

#include <string>

namespace whorl::detail {

/// Throws if a CUDA call failed. `doing` completes "CUDA failed while ...".
inline void check_cuda(cudaError_t status, const char* doing) {
  if (status == cudaSuccess) return;
  throw Error(std::string("CUDA failed while ") + doing + ": " + cudaGetErrorString(status) + ".");
}

}  // namespace whorl::detail
