// For Whorl's own use: nvcc's built-ins, for a host compiler. The build includes this in front of every .cu file.
#pragma once

#define WHORL_EMULATED

#include <cuda_runtime.h>
#include <whorl/emulator/instructions.h>

#include <cmath>
#include <cstdint>
#include <cstring>
#include <functional>
#include <type_traits>

namespace whorl::emulator {

/// Enqueues `body` once for each thread. A bad configuration is left for `cudaGetLastError`.
void launch(dim3 grid, dim3 block, cudaStream_t stream, std::function<void()> body, const void* kernel = nullptr,
            std::size_t shared_bytes = 0);

/// Implements __syncthreads. `source_line` tells one barrier from another.
void wait_for_block(int source_line);

/// Waits for the lanes in `mask`, and returns the `bits` that lane `source` passed.
std::uint64_t exchange(unsigned mask, std::uint64_t bits, int source);

/// Returns the running thread's index in its warp.
int lane();

template <class T>
T shuffle(unsigned mask, T value, int source) {
  static_assert(std::is_arithmetic_v<T> && sizeof(T) <= sizeof(std::uint64_t));
  std::uint64_t bits = 0;
  std::memcpy(&bits, &value, sizeof value);
  bits = exchange(mask, bits, source);
  std::memcpy(&value, &bits, sizeof value);
  return value;
}

}  // namespace whorl::emulator

// The names below are CUDA's.
// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming)

// One block runs at a time, so a static variable serves as shared memory. shared_memory.cpp finds it by the tag.
#undef __shared__
#define __shared__ static __attribute__((used, abi_tag("emulated_shared")))
#undef __launch_bounds__
#define __launch_bounds__(...)
#undef __grid_constant__
#define __grid_constant__

extern uint3 threadIdx;
extern uint3 blockIdx;
extern dim3 blockDim;
extern dim3 gridDim;
constexpr int warpSize = 32;

inline void __syncthreads(int source_line = __builtin_LINE()) { whorl::emulator::wait_for_block(source_line); }
inline void __syncwarp(unsigned mask = ~0U) { whorl::emulator::exchange(mask, 0, 0); }

template <class T>
T __shfl_sync(unsigned mask, T value, int source, int width = warpSize) {
  return whorl::emulator::shuffle(mask, value, (whorl::emulator::lane() & -width) | (source & (width - 1)));
}

template <class T>
T __shfl_down_sync(unsigned mask, T value, unsigned delta, int width = warpSize) {
  const int lane = whorl::emulator::lane();
  const int source = lane + static_cast<int>(delta);
  return whorl::emulator::shuffle(mask, value, source < (lane & -width) + width ? source : lane);
}

template <class T>
T __shfl_xor_sync(unsigned mask, T value, int flipped, int width = warpSize) {
  const int lane = whorl::emulator::lane();
  const int source = lane ^ flipped;
  return whorl::emulator::shuffle(mask, value, source < (lane & -width) + width ? source : lane);
}

// These are declared as in C23, so that they agree with a C library that has them.
extern "C" inline float rsqrtf(float x) noexcept { return 1 / std::sqrt(x); }
extern "C" inline double rsqrt(double x) noexcept { return 1 / std::sqrt(x); }

// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)
