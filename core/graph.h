// CUDA graphs: capturing a step once and replaying it.
#pragma once

#include <whorl/core/memory/pool.h>
#include <whorl/core/tensor.h>

#include <functional>
#include <memory>

namespace whorl {

/// Work that is captured once and then launched as a whole, with the same arguments and addresses.
///
/// The graph's temporaries return to the pool, marked as claimed. Other graphs share claimed memory, but ordinary
/// tensors get it only when no other memory is left.
class Graph {
 public:
  /// Captures `enqueue` without running its work. `enqueue` must not wait for the device or grow the pool, so call it
  /// in a DryRun first.
  Graph(Device device, const std::function<void()>& enqueue);

  /// Returns false once another tensor holds a temporary's memory, or that memory has been returned to the system.
  bool can_launch() const { return Pool::of(device_).are_idle(temporaries_); }

  void launch() const;

  /// If the calling thread is capturing a graph, keeps `resource` alive until that graph is destroyed.
  static void retain(std::shared_ptr<const void> resource);

  /// Runs `work` between launches, in the memory of the graphs' temporaries. Returns a copy of the result in unclaimed
  /// memory, so keeping the result does not invalidate a graph.
  static Tensor borrow_memory(Device device, const std::function<Tensor()>& work);

 private:
  struct Recording;

  Device device_;
  Pool::Blocks temporaries_;
  std::shared_ptr<Recording> recording_;
};

}  // namespace whorl
