// A log of the kernels that run, with their variants and costs.
#pragma once

#include <whorl/core/stream.h>
#include <whorl/kernels/signature.h>

#include <functional>
#include <string>
#include <vector>

namespace whorl::kernels {

/// Records each kernel that the calling thread enqueues in this scope.
class Trace {
 public:
  struct Entry {
    std::string kernel;
    std::string variant;
    Shape shape;  ///< The shape of the call's subject.
    Index launches = 0;
    double bytes = 0;  ///< `bytes` and `flops` come from the Call.
    double flops = 0;
    double seconds = 0;
  };

  explicit Trace(bool timed = false);
  ~Trace();
  Trace(const Trace&) = delete;
  Trace& operator=(const Trace&) = delete;

  /// Returns the kernels so far. A timed trace first waits for the device.
  std::vector<Entry> entries() const;

  /// Calls `enqueue` and records it as one entry, which includes any kernels that it runs in turn.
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
