#pragma once

#include <whorl/core/stream.h>
#include <whorl/kernels/signature.h>

#include <functional>
#include <string>
#include <vector>

namespace whorl::kernels {

/// While one lives, it notes each kernel that this thread enqueues.
class Trace {
 public:
  struct Entry {
    std::string kernel;
    std::string variant;
    Shape shape;  ///< Of the subject.
    Index launches = 0;
    double bytes = 0;  ///< This and `flops` are the Call's.
    double flops = 0;
    double seconds = 0;
  };

  explicit Trace(bool timed = false);
  ~Trace();
  Trace(const Trace&) = delete;
  Trace& operator=(const Trace&) = delete;

  /// A timed trace waits for the device.
  std::vector<Entry> entries() const;

  /// Calls `enqueue`. Kernels that it runs in turn count as a part of it.
  static void observe(std::string_view kernel, std::string_view variant, const Call& call,
                      const std::function<void()>& enqueue);

 private:
  bool timed_;
  bool inside_ = false;
  std::vector<Entry> entries_;
  std::vector<std::pair<Event, Event>> spans_;
  Trace* outer_;
};

}  // namespace whorl::kernels
