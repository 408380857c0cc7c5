// Kernel launches and grid-stride loops. Only this header and ptx.cuh know whether kernels run on a GPU or in the
// emulator.
#pragma once

#include <cuda_runtime.h>
#include <whorl/core/backend/activity.h>
#include <whorl/core/backend/cuda_check.h>
#include <whorl/core/shape.h>
#include <whorl/core/stream.h>

#include <algorithm>

namespace whorl::kernels::cuda {

constexpr int warp_size = 32;
constexpr int block_size = 256;
constexpr int warps_per_block = block_size / warp_size;
/// The limit on dynamic shared memory. With a few static kilobytes added, it fits every GPU from sm_80 on.
constexpr int max_shared_bytes = 94 << 10;
/// The limit for sm_75, where a block has 64 KiB.
constexpr int max_shared_bytes_before_sm80 = 59 << 10;

struct LaunchShape {
  dim3 grid;
  dim3 block = block_size;
  std::size_t shared_bytes = 0;
};

/// Enqueues `kernel<<<grid, block, shared_bytes>>>(args...)`.
template <class... Parameters, class... Args>
void launch(void (*kernel)(Parameters...), const LaunchShape& shape, const Stream& stream, const Args&... args) {
  const auto [grid, block, shared_bytes] = shape;
  auto* native = static_cast<cudaStream_t>(stream.native());
  const auto* address = reinterpret_cast<const void*>(kernel);
  if (shared_bytes > 0) {
    // Always sets the maximum, since a graph may hold an earlier launch of this kernel that needs more.
    const int most = gpu_of(stream.device()).compute_capability >= 80 ? max_shared_bytes : max_shared_bytes_before_sm80;
    detail::check_cuda(cudaFuncSetAttribute(address, cudaFuncAttributeMaxDynamicSharedMemorySize, most),
                       "reserving shared memory");
  }
  ++detail::activity().launches;
#ifdef WHORL_EMULATED
  emulator::launch(grid, block, native, [=] { kernel(args...); }, address, shared_bytes);
#else
  kernel<<<grid, block, shared_bytes, native>>>(args...);
#endif
  detail::check_cuda(cudaGetLastError(), "launching a kernel");
}

/// Returns enough blocks to fill the device, but no more than `wanted`.
inline unsigned grid_size(Index wanted, Device device) {
  constexpr Index blocks_per_multiprocessor = 8;
  const Index resident = blocks_per_multiprocessor * gpu_of(device).multiprocessors;
  return static_cast<unsigned>(std::clamp<Index>(wanted, 1, resident));
}

/// Returns how many blocks of a kernel can be resident at once. A grid of at most this size runs in a single wave.
template <class... Parameters>
Index blocks_at_once(void (*kernel)(Parameters...), Device device) {
  device.stream().native();  // makes it the current GPU
  int each = 0;
  detail::check_cuda(
      cudaOccupancyMaxActiveBlocksPerMultiprocessor(&each, reinterpret_cast<const void*>(kernel), block_size, 0),
      "asking how many blocks fit");
  return Index{each} * gpu_of(device).multiprocessors;
}

/// Launches a kernel that loops over `each_index(count)`.
template <class... Parameters, class... Args>
void launch_over(Index count, void (*kernel)(Parameters...), const Stream& stream, const Args&... args) {
  launch(kernel, {grid_size(divide_up(count, block_size), stream.device())}, stream, args...);
}

/// The range of a grid-stride loop over [0, count).
struct IndexRange {
  Index index;
  Index count;

  __device__ IndexRange begin() const { return *this; }
  __device__ Index end() const { return count; }
  __device__ Index operator*() const { return index; }
  __device__ bool operator!=(Index end) const { return index < end; }
  __device__ void operator++() { index += Index{gridDim.x} * blockDim.x; }
};

__device__ inline IndexRange each_index(Index count) {
  return {.index = Index{blockIdx.x} * blockDim.x + threadIdx.x, .count = count};
}

}  // namespace whorl::kernels::cuda
