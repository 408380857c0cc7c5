// CUDA streams, as queues whose work runs on whichever host thread needs the results. Every function may be called from
// any thread.
#pragma once

#include <driver_types.h>

#include <cstdint>
#include <functional>
#include <memory>

namespace whorl::emulator {

struct Queue;

/// The moment when a stream has run its first `position` steps, as an event records it. Without a queue, it has passed.
struct StreamPoint {
  std::shared_ptr<Queue> queue;
  std::uint64_t position = 0;
};

/// The calling thread's current GPU. A null `cudaStream_t` means this GPU's default stream.
int& current_gpu();

cudaStream_t create_stream(int gpu);
/// Work that remains in the stream still runs.
void destroy_stream(cudaStream_t stream);
int gpu_of(cudaStream_t stream);

/// `work` may touch device memory, and must not call into the emulator.
void enqueue(cudaStream_t stream, std::function<void()> work);

/// Blocks the stream until `point` has been reached.
void enqueue_wait(cudaStream_t stream, const StreamPoint& point);

/// Blocks the stream until `arrived` returns true, which depends on other ranks. `arrived` must not block.
void enqueue_rendezvous(cudaStream_t stream, std::function<bool()> arrived);

/// Returns the point after all work that has been enqueued on the stream so far.
StreamPoint end_of(cudaStream_t stream);

/// Runs the work before `point`. Returns false if it had to stop to wait for another rank.
bool try_run_until(const StreamPoint& point);
/// Runs the work before `point`, waiting for other ranks if need be.
void run_until(const StreamPoint& point);
void finish_all_streams(int gpu);

/// Advances the streams that have left a rendezvous pending for long, since other ranks may be waiting for them.
void serve_overdue_rendezvous();

}  // namespace whorl::emulator
