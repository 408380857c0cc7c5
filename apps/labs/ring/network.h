// Simulates ranks as threads, on a network that detects deadlocks.
#pragma once

#include <whorl/apps/labs/ring/lab.h>

#include <functional>

namespace whorl::labs::ring {

struct Cost {
  Index most_values_sent = 0;  ///< The most values that any one rank sent.
  Index duration = 0;          ///< In ticks: a value takes one tick to travel, and a rank makes one call at a time.
};

/// Runs `work` on each rank. Rejects deadlocks, mismatched messages, and messages to any rank but the next.
Cost run_ranks(int ranks, const std::function<void(Link&)>& work);

}  // namespace whorl::labs::ring
