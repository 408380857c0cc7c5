// Ranks as threads, joined by a network that knows a deadlock when it sees one.
#pragma once

#include <whorl/apps/labs/ring/lab.h>

#include <functional>

namespace whorl::labs::ring {

struct Cost {
  Index most_values_sent = 0;  ///< By one rank.
  Index duration = 0;          ///< If a value takes one tick to travel, and a rank is in one call at a time.
};

/// Runs `work` as each rank. It rejects deadlocks, messages that do not match, and any but to the next rank.
Cost run_ranks(int ranks, const std::function<void(Link&)>& work);

}  // namespace whorl::labs::ring
