#pragma once

#include <whorl/core/pool.h>

#include <functional>
#include <memory>

namespace whorl {

/// Work that is recorded once and then launched as a whole, with the arguments and addresses that it had.
///
/// It keeps no memory. Its temporaries go back to the pool, where other work may borrow them between launches.
class Graph {
 public:
  /// Nothing runs yet. `enqueue` may neither wait for the device nor make the pool grow: rehearse it first.
  Graph(Device device, const std::function<void()>& enqueue);

  /// False once a temporary's memory has been kept by another tensor, or given back to the system.
  bool can_launch() const { return Pool::of(device_).are_idle(temporaries_); }

  void launch() const;

 private:
  Device device_;
  Pool::Blocks temporaries_;
  std::shared_ptr<void> handle_;
};

}  // namespace whorl
