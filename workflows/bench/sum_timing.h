// Timing all-reduces, for `bench allreduce` and `scale`.
#pragma once

#include <whorl/dist/collectives/communicator.h>
#include <whorl/workflows/support/timing.h>

namespace whorl::workflows {

/// Of one sum of float32. It is first checked on whole numbers.
double seconds_to_sum(dist::Communicator& communicator, Index bytes, const Timer& timer);

/// How much a ring sends over each link, for each byte that it sums. As in nccl-tests, that makes bandwidths
/// comparable between counts of ranks, and with the link's own.
inline double bus_factor(double ranks) { return 2 * (ranks - 1) / ranks; }

}  // namespace whorl::workflows
