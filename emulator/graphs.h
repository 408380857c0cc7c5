// Stream capture. A graph is the list of the captured calls, and a launch replays them on streams of its own.
#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>
#include <functional>
#include <memory>

namespace whorl::emulator {

/// An event that was recorded during a capture.
struct CapturedEvent {
  std::uint64_t capture = 0;  ///< The capture's id, or 0 if the event was not captured.
  std::size_t number = 0;
};

bool thread_is_capturing();
bool is_captured(cudaStream_t stream);

cudaError_t begin_capture(cudaStream_t stream);
/// Fails unless the stream has waited for all work on the other streams that joined the capture.
cudaError_t end_capture(cudaStream_t stream, cudaGraph_t* graph);

/// Adds a node to the graph. Each launch calls `enqueue` with the stream that replays `stream`.
void capture_call(cudaStream_t stream, std::function<void(cudaStream_t)> enqueue);
/// Keeps `object` alive for as long as the graph or any executable made from it, as CUDA's user objects do.
void capture_retain(std::shared_ptr<void> object);
CapturedEvent capture_event(cudaStream_t stream);
/// Makes `stream` wait for the event, and so join the capture. Fails if the event is not part of this capture.
cudaError_t capture_wait(cudaStream_t stream, CapturedEvent event);

}  // namespace whorl::emulator
