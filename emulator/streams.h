// Streams as queues that run on whichever host thread needs their results. Every function may be called from any
// thread.
#pragma once

#include <driver_types.h>

#include <cstdint>
#include <functional>
#include <memory>

namespace whorl::emulator {

struct Queue;

/// The end of a stream's first `position` steps. One with no queue has always been reached.
struct Point {
  std::shared_ptr<Queue> queue;
  std::uint64_t position = 0;
};

/// The calling thread's GPU, which also decides whose default stream a null `cudaStream_t` is.
int& current_gpu();

cudaStream_t create_stream(int gpu);
/// Its remaining work still runs.
void destroy_stream(cudaStream_t stream);
int gpu_of(cudaStream_t stream);

/// `work` may touch device memory, and must not call into the emulator.
void enqueue(cudaStream_t stream, std::function<void()> work);

/// Holds the stream until a point has been reached.
void enqueue_wait(cudaStream_t stream, const Point& point);

/// Holds the stream until `arrived`, which depends on other ranks, returns true. It must not block.
void enqueue_rendezvous(cudaStream_t stream, std::function<bool()> arrived);

Point end_of(cudaStream_t stream);

/// Runs what leads up to the point, and says whether it got there without having to wait for another rank.
bool try_to_reach(const Point& point);
void reach(const Point& point);
void finish_all_streams(int gpu);

/// Moves on the streams whose rendezvous have long been due, as other ranks may be waiting for them.
void serve_overdue_rendezvous();

}  // namespace whorl::emulator
