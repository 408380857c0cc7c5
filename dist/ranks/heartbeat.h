// What a rank shows its watchdog.
#pragma once

#include <whorl/core/shape.h>

#include <atomic>

namespace whorl::dist::detail {

struct Heartbeat {
  std::atomic<Index> meetings = 0;  ///< With other ranks, so far.
  std::atomic<int> waiting = 0;
  std::atomic<int> in_step = 0;
};

Heartbeat& heartbeat();

/// Raises one of the heartbeat's counts while it lives.
template <std::atomic<int> Heartbeat::* Count>
class Showing {
 public:
  Showing() { ++(heartbeat().*Count); }
  ~Showing() {
    --(heartbeat().*Count);
    ++heartbeat().meetings;
  }
  Showing(const Showing&) = delete;
  Showing& operator=(const Showing&) = delete;
};

/// This rank waits for others.
using Waiting = Showing<&Heartbeat::waiting>;
/// The ranks meet at every step, so one that meets nobody within the deadline has stalled.
using InStep = Showing<&Heartbeat::in_step>;

}  // namespace whorl::dist::detail
