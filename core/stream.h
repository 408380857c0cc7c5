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

  /// The `cudaStream_t`. Also makes its GPU the calling thread's current one.
  void* native() const;

  /// Holds back later work until the event's latest record has been reached.
  void wait(const Event& event) const;

  /// Blocks the host until all work so far is done.
  void synchronize() const;

 private:
  Device device_;
  std::shared_ptr<void> handle_;
};

/// A point in a stream. One that was never recorded counts as reached.
class Event {
 public:
  explicit Event(Device device, bool timed = false);

  void record(const Stream& stream);

  /// Blocks the host until the point is reached.
  void synchronize() const;

  /// By the device's clock. Both events must be timed. Waits for this one.
  double seconds_since(const Event& start) const;

 private:
  friend class Stream;
  Device device_;
  std::shared_ptr<void> handle_;
};

}  // namespace whorl
