// The interface that a kind of device implements. A build links either cuda_backend.cpp or cuda_absent.cpp.
#pragma once

#include <whorl/core/device.h>

#include <cstddef>
#include <functional>
#include <memory>

namespace whorl::detail {

/// Streams and events are opaque handles. Calls that take a stream only enqueue their work.
class Backend {
 public:
  virtual ~Backend() = default;

  /// Makes this device the calling thread's current device.
  virtual void activate() = 0;

  /// Returns null when the device is out of memory.
  virtual void* allocate(std::size_t bytes) = 0;
  virtual void release(void* memory) noexcept = 0;
  virtual void* allocate_pinned(std::size_t bytes) = 0;
  virtual void release_pinned(void* memory) noexcept = 0;
  virtual std::size_t available_memory() = 0;

  virtual void copy(void* to, const void* from, std::size_t bytes, void* stream) = 0;
  virtual void set_bytes(void* to, int value, std::size_t bytes, void* stream) = 0;

  virtual std::shared_ptr<void> create_stream() = 0;
  virtual void synchronize_stream(void* stream) = 0;

  virtual std::shared_ptr<void> create_event(bool timed) = 0;
  virtual void record_event(void* event, void* stream) = 0;
  virtual void wait_for_event(void* stream, void* event) = 0;
  virtual void synchronize_event(void* event) = 0;
  virtual double seconds_between(void* start, void* end) = 0;

  /// Returns a graph of the work that `enqueue` puts on the stream. The work does not run.
  virtual std::shared_ptr<void> capture(void* stream, const std::function<void()>& enqueue) = 0;
  virtual void launch_graph(void* graph, void* stream) = 0;
};

std::unique_ptr<Backend> make_cpu_backend();
std::unique_ptr<Backend> make_cuda_backend(int index);
GpuSurvey survey_gpus();

/// Open and close an NVTX range. Ranges cost almost nothing unless a tool such as Nsight Systems is attached.
void push_range(const char* name);
void pop_range();

Backend& backend_of(Device device);

}  // namespace whorl::detail
