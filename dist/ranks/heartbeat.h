// The counters from which the watchdog learns whether this rank is making progress.
#pragma once

#include <whorl/core/shape.h>

#include <atomic>

namespace whorl::dist::detail {

struct Heartbeat {
  std::atomic<Index> progress = 0;  ///< Goes up whenever one of the scopes below ends.
  std::atomic<int> waiting = 0;
  std::atomic<int> stall_guards = 0;
};

/// Returns this process's counters.
Heartbeat& heartbeat();

/// Increments one of the heartbeat's counters for its scope.
template <std::atomic<int> Heartbeat::* Count>
class ScopedCount {
 public:
  ScopedCount() { ++(heartbeat().*Count); }
  ~ScopedCount() {
    --(heartbeat().*Count);
    ++heartbeat().progress;
  }
  ScopedCount(const ScopedCount&) = delete;
  ScopedCount& operator=(const ScopedCount&) = delete;
};

/// Marks a scope in which this rank waits for other ranks.
using Waiting = ScopedCount<&Heartbeat::waiting>;
/// Marks a scope, such as the training loop, in which the ranks communicate at every step. A rank that goes a whole
/// deadline without communicating there has stalled.
using StallGuard = ScopedCount<&Heartbeat::stall_guards>;

}  // namespace whorl::dist::detail
