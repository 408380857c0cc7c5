// The few names of the CUDA runtime that Whorl's launch.cuh uses. With this and cuda_runtime.h, a submission compiles
// for the emulator where there is no CUDA Toolkit.
#pragma once

// NOLINTBEGIN(readability-identifier-naming, performance-enum-size): the names and sizes are CUDA's

using cudaStream_t = struct CUstream_st*;

enum cudaError_t : int { cudaSuccess = 0 };
enum cudaFuncAttribute : int { cudaFuncAttributeMaxDynamicSharedMemorySize = 8 };

extern "C" {
cudaError_t cudaGetLastError();
const char* cudaGetErrorString(cudaError_t error);
cudaError_t cudaFuncSetAttribute(const void* kernel, cudaFuncAttribute attribute, int value);
cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, const void* kernel, int threads,
                                                          decltype(sizeof 0) shared_bytes);
}

// NOLINTEND(readability-identifier-naming, performance-enum-size)
