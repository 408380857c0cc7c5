#include <whorl/capi/gpu.h>
#include <whorl/core/backend/backend.h>
#include <whorl/kernels/cuda/indexing.cuh>

namespace whorl::capi {
namespace {

using detail::check_cuda;
using namespace kernels::cuda;

template <class Value>
__global__ void transfer_kernel(const __grid_constant__ Transfer transfer) {
  for (const Index cell : each_index(transfer.shape.cells())) {
    const Position at = locate(cell, transfer.shape.with_channels(1));
    const Index fault = transfer.move_cell<Value>(at.n, at.z, at.y, at.x);
    if (fault != Transfer::no_fault) *transfer.fault = fault;  // any thread's will do
  }
}

}  // namespace

int current_gpu() {
  int index = 0;
  check_cuda(cudaGetDevice(&index), "asking for the current GPU");
  return index;
}

void select_gpu(int index) noexcept { static_cast<void>(cudaSetDevice(index)); }

void forget_last_error() noexcept { static_cast<void>(cudaGetLastError()); }

void wait_for_caller(Device device, void* stream) {
  detail::backend_of(device).activate();
  check_cuda(cudaStreamSynchronize(static_cast<cudaStream_t>(stream)), "waiting for the caller's stream");
}

std::optional<int> gpu_holding(const void* memory, Device device) {
  cudaPointerAttributes attributes{};
  check_cuda(cudaPointerGetAttributes(&attributes, memory), "asking where an array is");
  if (attributes.type == cudaMemoryTypeManaged) return device.index();
  return attributes.type == cudaMemoryTypeDevice ? std::optional(attributes.device) : std::nullopt;
}

void enqueue_on_gpu(const Transfer& transfer, Device device) {
  auto* kernel = transfer_kernel<float>;
  if (transfer.is_double) kernel = transfer_kernel<double>;
  launch_over(transfer.shape.cells(), kernel, device.stream(), transfer);
}

}  // namespace whorl::capi
