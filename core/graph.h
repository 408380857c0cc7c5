#pragma once

#include <whorl/core/memory/pool.h>
#include <whorl/core/tensor.h>

#include <functional>
#include <memory>

namespace whorl {

/// Work that is recorded once and then launched as a whole, with the arguments and addresses that it had.
///
/// Its temporaries go back to the pool, with a claim on them. So other graphs share that memory, and other tensors
/// get it only if there is no more.
class Graph {
 public:
  /// Nothing runs yet. `enqueue` may neither wait for the device nor make the pool grow: dry-run it first.
  Graph(Device device, const std::function<void()>& enqueue);

  /// False once a temporary's memory has been kept by another tensor, or given back to the system.
  bool can_launch() const { return Pool::of(device_).are_idle(temporaries_); }

  void launch() const;

  /// If this thread is recording a graph, `resource` will live until that graph is destroyed.
  static void retain(std::shared_ptr<const void> resource);

  /// Runs work between launches in the memory of the graphs' temporaries. Returns a copy of its result, which may be
  /// kept without disturbing them.
  static Tensor borrow_memory(Device device, const std::function<Tensor()>& work);

 private:
  struct Recording;

  Device device_;
  Pool::Blocks temporaries_;
  std::shared_ptr<Recording> recording_;
};

}  // namespace whorl
