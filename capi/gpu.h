// What the C interface asks of CUDA. Whether it is present is a link-time choice between gpu.cu and gpu_absent.cpp.
#pragma once

#include <whorl/capi/transfer.h>
#include <whorl/core/device.h>

#include <optional>

namespace whorl::capi {

/// Returns the calling thread's current CUDA device.
int current_gpu();
void select_gpu(int index) noexcept;

/// Clears CUDA's last error. Otherwise Whorl's next launch would report an error that the caller left unread.
void forget_last_error() noexcept;

/// Waits for a stream of the caller's. Null is the default stream of `device`.
void wait_for_caller(Device device, void* stream);

/// Returns the GPU that holds this memory, or nothing for host memory. Managed memory counts as being on `device`.
std::optional<int> gpu_holding(const void* memory, Device device);

/// Enqueues the transfer on the device's stream.
void enqueue_on_gpu(const Transfer& transfer, Device device);

}  // namespace whorl::capi
