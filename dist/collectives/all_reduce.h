// The all-reduce algorithms, written once for both MPI and NCCL.
#pragma once

#include <whorl/dist/collectives/ring.h>

namespace whorl::dist::detail {

/// The rings that one rank belongs to.
struct Topology {
  /// `hosts` holds one number per rank, which is equal for ranks that share a host.
  Topology(const std::vector<int>& hosts, int rank);

  Ring all;
  // If the hosts have unequal numbers of ranks, the two rings below treat each rank as a host of its own.
  Ring within_host;
  Ring between_hosts;  ///< The ranks that have the same local rank as this rank.
};

/// Returns `asked`, or for `automatic` the algorithm that suits a message of `bytes`.
Algorithm algorithm_for(Algorithm asked, const Topology& topology, std::size_t bytes, Transport::Traits traits);

/// Sums `values` over all ranks, in place. Every rank ends with the same bits.
void all_reduce(Transport& transport, const Topology& topology, const SumOptions& options, const View& values);

}  // namespace whorl::dist::detail
