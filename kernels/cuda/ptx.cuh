// Inline PTX for tensor cores and asynchronous copies, with the emulator's equivalents. All but the bfloat16 conversion
// trap unless `has_sm80_code`. The trap also lets the compiler drop most of such a kernel when it builds for older
// GPUs.
#pragma once

#include <whorl/core/bfloat16.h>
#include <whorl/kernels/cuda/launch.cuh>

#include <array>
#include <bit>
#include <cstdint>

namespace whorl::kernels::cuda {

/// Four 8 x 8 matrices of bfloat16 in a warp's registers. Lane 4 g + t has columns 2 t and 2 t + 1 of each matrix's row
/// g.
using Fragment = std::array<std::uint32_t, 4>;

/// Returns whether the code that runs on this GPU was built for sm_80 or later. A build for older GPUs also runs on
/// newer ones, but without these instructions.
inline bool has_sm80_code(const Gpu& gpu) {
#ifdef __CUDA_ARCH_LIST__
  for (const int built_for : {__CUDA_ARCH_LIST__}) {
    if (built_for >= 800 && built_for <= 10 * gpu.compute_capability) return true;
  }
#endif
  return gpu.is_emulated() && gpu.compute_capability >= 80;
}

__device__ inline uint4* dynamic_shared_memory() {
#ifdef WHORL_EMULATED
  return static_cast<uint4*>(emulator::dynamic_shared_memory());
#else
  extern __shared__ uint4 memory[];
  return memory;
#endif
}

__device__ inline std::uint32_t round_to_bfloat16_pair(float low, float high) {
#if __CUDA_ARCH__ >= 800
  std::uint32_t pair;
  asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  return pair;
#else
  return Bfloat16(low).bits | std::uint32_t{Bfloat16(high).bits} << 16U;
#endif
}

/// ldmatrix.x4: lanes 8 i to 8 i + 7 each pass the shared-memory address of one row of matrix i.
template <bool Transposed>
__device__ Fragment load_matrices(const uint4* row) {
  Fragment m{};
#ifdef WHORL_EMULATED
  m = emulator::ldmatrix(row, Transposed);
#elif __CUDA_ARCH__ >= 800
  const auto address = static_cast<std::uint32_t>(__cvta_generic_to_shared(row));
  if constexpr (Transposed) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(m[0]), "=r"(m[1]), "=r"(m[2]), "=r"(m[3])
                 : "r"(address)
                 : "memory");
  } else {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(m[0]), "=r"(m[1]), "=r"(m[2]), "=r"(m[3])
                 : "r"(address)
                 : "memory");
  }
#else
  __trap();
#endif
  return m;
}

/// mma.m16n8k16: sums (16 x 8) += a (16 x 16) * b (16 x 8). The four matrices of `a` are its top left, bottom left, top
/// right and bottom right. The two of b are its top and bottom, transposed. Lane 4 g + t gets columns 2 t and 2 t + 1
/// of rows g and g + 8.
__device__ inline void multiply_add(std::array<float, 4>& sums, const Fragment& a, std::uint32_t b_top,
                                    std::uint32_t b_bottom) {
#ifdef WHORL_EMULATED
  emulator::mma(sums, a, b_top, b_bottom);
#elif __CUDA_ARCH__ >= 800
  asm volatile(
      "mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, "
      "%3};"
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b_top), "r"(b_bottom));
#else
  __trap();
#endif
}

#ifdef WHORL_EMULATED
using SharedAddress = std::byte*;
inline SharedAddress shared_address(void* pointer) { return static_cast<std::byte*>(pointer); }
#else
using SharedAddress = std::uint32_t;
__device__ inline SharedAddress shared_address(const void* pointer) {
  return static_cast<SharedAddress>(__cvta_generic_to_shared(pointer));
}
#endif

/// cp.async: starts a copy from global to shared memory. If `inside` is false, it reads nothing and writes zeros.
template <int Bytes>
__device__ void start_copy(SharedAddress to, std::uintptr_t from, bool inside) {
#ifdef WHORL_EMULATED
  emulator::cp_async(to, inside ? std::bit_cast<const void*>(from) : nullptr, Bytes);
#elif __CUDA_ARCH__ >= 800
  if constexpr (Bytes == 16) {  // only 16-byte copies can bypass the L1 cache
    asm volatile(
        "{.reg .pred p; setp.eq.u32 p, %2, 0; cp.async.cg.shared.global.L2::128B [%0], [%1], 16, p;}" ::"r"(to),
        "l"(from), "r"(unsigned{inside})
        : "memory");
  } else {
    asm volatile("{.reg .pred p; setp.eq.u32 p, %2, 0; cp.async.ca.shared.global [%0], [%1], %3, p;}" ::"r"(to),
                 "l"(from), "r"(unsigned{inside}), "n"(Bytes)
                 : "memory");
  }
#else
  __trap();
#endif
}

/// Waits for this thread's copies. Other threads see them after a barrier.
__device__ inline void finish_copies() {
#ifdef WHORL_EMULATED
  emulator::cp_async_wait_all();
#elif __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_all;" ::: "memory");
#else
  __trap();
#endif
}

}  // namespace whorl::kernels::cuda
