// What the C interface asks of CUDA. Whether it is present is a link-time choice between gpu.cu and gpu_absent.cpp.
#pragma once

#include <whorl/capi/transfer.h>
#include <whorl/core/device.h>

#include <optional>

namespace whorl::capi {

/// The calling thread's.
int current_gpu();
void select_gpu(int index) noexcept;

/// Or the next launch would report an error that the caller has left unread.
void forget_last_error() noexcept;

/// Waits for a stream of the caller's. Null is the default stream of `device`.
void wait_for_caller(Device device, void* stream);

/// The GPU that holds this memory, or none if the host does. Managed memory counts as that of `device`.
std::optional<int> gpu_holding(const void* memory, Device device);

/// On the device's own stream.
void enqueue_on_gpu(const Transfer& transfer, Device device);

}  // namespace whorl::capi
