// Timing all-reduces, for `bench allreduce` and `scale`.
#pragma once

#include <whorl/dist/collectives/communicator.h>
#include <whorl/workflows/support/timing.h>

namespace whorl::workflows {

/// Returns the time of one all-reduce of float32 values, after checking that it sums whole numbers exactly.
double seconds_to_sum(dist::Communicator& communicator, Index bytes, const Timer& timer);

/// Returns the bytes that a ring sends over each link for each byte that it sums. As in nccl-tests, this factor makes
/// bandwidths comparable between counts of ranks, and with a link's own bandwidth.
inline double bus_factor(double ranks) { return 2 * (ranks - 1) / ranks; }

}  // namespace whorl::workflows
