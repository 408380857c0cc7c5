// Stream capture. A graph is the list of calls that were made, and a launch makes them again on streams of its own.
#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>
#include <functional>
#include <memory>

namespace whorl::emulator {

/// An event that was recorded during a capture.
struct Mark {
  std::uint64_t capture = 0;  ///< 0 for none.
  std::size_t number = 0;
};

bool thread_is_capturing();
bool is_captured(cudaStream_t stream);

cudaError_t begin_capture(cudaStream_t stream);
/// Fails if the stream has not waited for all work on those that joined it.
cudaError_t end_capture(cudaStream_t stream, cudaGraph_t* graph);

/// `enqueue` is called at each launch, with the stream that then stands for this one.
void capture_call(cudaStream_t stream, std::function<void(cudaStream_t)> enqueue);
/// The graph, and each executable made from it, shares `object` until it is destroyed: CUDA's user objects.
void capture_retain(std::shared_ptr<void> object);
Mark capture_mark(cudaStream_t stream);
/// Draws the stream into the capture. Fails for a mark from outside it.
cudaError_t capture_wait(cudaStream_t stream, Mark mark);

}  // namespace whorl::emulator
