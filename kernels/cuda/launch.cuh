// The one header that knows whether kernels run on a GPU or in the emulator.
#pragma once

#include <cuda_runtime.h>
#include <whorl/core/cuda_check.h>
#include <whorl/core/shape.h>
#include <whorl/core/stream.h>

#include <algorithm>

namespace whorl::kernels::cuda {

constexpr int warp_size = 32;
constexpr int block_size = 256;

/// Enqueues `kernel<<<grid, block>>>(args...)`.
template <class... Parameters, class... Args>
void launch(void (*kernel)(Parameters...), dim3 grid, dim3 block, const Stream& stream, const Args&... args) {
  auto* native = static_cast<cudaStream_t>(stream.native());
#ifdef WHORL_EMULATED
  emulator::launch(grid, block, native, [=] { kernel(args...); });
#else
  kernel<<<grid, block, 0, native>>>(args...);
#endif
  detail::check_cuda(cudaGetLastError(), "launching a kernel");
}

/// Enough blocks to fill the device, and no more than `wanted`.
inline unsigned grid_size(Index wanted, Device device) {
  constexpr Index blocks_per_multiprocessor = 8;
  const Index resident = blocks_per_multiprocessor * find_gpus().gpus[device.index()].multiprocessors;
  return static_cast<unsigned>(std::clamp<Index>(wanted, 1, resident));
}

/// Launches a kernel that loops over `each_index(count)`.
template <class... Parameters, class... Args>
void launch_over(Index count, void (*kernel)(Parameters...), const Stream& stream, const Args&... args) {
  launch(kernel, grid_size(divide_up(count, block_size), stream.device()), block_size, stream, args...);
}

/// This thread's share of [0, count), as a range: neighbouring threads take neighbouring indices.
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
