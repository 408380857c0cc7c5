// The ways to sum over ranks, written once for MPI and NCCL.
#pragma once

#include <whorl/dist/collectives/ring.h>

namespace whorl::dist::detail {

/// The rings that one rank is part of.
struct Topology {
  /// `hosts` has the same number for ranks that share a host.
  Topology(const std::vector<int>& hosts, int rank);

  Ring all;
  // Where hosts differ in their numbers of ranks, these are as if each rank had a host of its own.
  Ring within_host;
  Ring between_hosts;  ///< The ranks with this one's place on their hosts.
};

/// Never `automatic`.
Algorithm algorithm_for(Algorithm asked, const Topology& topology, std::size_t bytes, Transport::Traits traits);

/// Sums `values` over all ranks, in place. Every rank ends with the same bits.
void all_reduce(Transport& transport, const Topology& topology, const SumOptions& options, const View& values);

}  // namespace whorl::dist::detail
