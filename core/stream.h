// Streams and events, with CUDA's semantics on every device.
#pragma once

#include <whorl/core/device.h>

#include <memory>

namespace whorl {

class Event;

/// An ordered queue of work on a device. On the CPU, work runs as it is enqueued.
class Stream {
 public:
  explicit Stream(Device device);

  Device device() const { return device_; }

  /// Returns the `cudaStream_t`, and makes the stream's GPU the calling thread's current device.
  void* native() const;

  /// Makes later work on this stream wait for the event, like cudaStreamWaitEvent.
  void wait(const Event& event) const;

  /// Blocks the host until all work so far is done.
  void synchronize() const;

 private:
  Device device_;
  std::shared_ptr<void> handle_;
};

/// A marker in a stream. An event that was never recorded counts as complete.
class Event {
 public:
  explicit Event(Device device, bool timed = false);

  void record(const Stream& stream);

  /// Blocks the host until the event is complete.
  void synchronize() const;

  /// Waits for this event, and returns the time since `start` on the device's clock. Both events must be timed.
  double seconds_since(const Event& start) const;

 private:
  friend class Stream;
  Device device_;
  std::shared_ptr<void> handle_;
};

}  // namespace whorl
