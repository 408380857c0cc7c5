// What a rank shows its watchdog.
#pragma once

#include <whorl/core/shape.h>

#include <atomic>

namespace whorl::dist::detail {

struct Pulse {
  std::atomic<Index> meetings = 0;  ///< With other ranks, so far.
  std::atomic<int> waiting = 0;
  std::atomic<int> in_step = 0;
};

Pulse& pulse();

/// Raises one of the pulse's counts while it lives.
template <std::atomic<int> Pulse::* Count>
class Showing {
 public:
  Showing() { ++(pulse().*Count); }
  ~Showing() {
    --(pulse().*Count);
    ++pulse().meetings;
  }
  Showing(const Showing&) = delete;
  Showing& operator=(const Showing&) = delete;
};

/// This rank waits for others.
using Waiting = Showing<&Pulse::waiting>;
/// The ranks meet at every step, so one that meets nobody within the deadline has stalled.
using InStep = Showing<&Pulse::in_step>;

}  // namespace whorl::dist::detail
