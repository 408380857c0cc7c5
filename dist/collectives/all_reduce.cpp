#include <whorl/dist/collectives/all_reduce.h>

#include <algorithm>
#include <limits>
#include <map>
#include <numeric>

namespace whorl::dist::detail {
namespace {

Ring ring_of(std::vector<int> ranks, int rank) {
  const auto position = static_cast<int>(std::ranges::find(ranks, rank) - ranks.begin());
  return {.ranks = std::move(ranks), .position = position};
}

void sum_by_ring(Pipeline pipeline, const Ring& ring, const View& values) {
  if (ring.size() == 1) return;
  // Sum a few segments per rank at a time, so that the sums are still in cache when they are sent on.
  const Index length = ring.size() * pipeline.chunk_length(values);
  for (Index first = 0; first < values.size(); first += length) {
    const View some = values.flat_slice(first, std::min(length, values.size() - first));
    ring.reduce_scatter(pipeline, some);
    ring.all_gather(pipeline, some);
  }
}

/// Reduce-scatters within each host, so that each of its ranks sums only one part over the network, then all-gathers.
void sum_by_hosts(Transport& transport, const Topology& topology, bool compress, const View& values) {
  Pipeline within(transport, /*compress=*/false);
  topology.within_host.reduce_scatter(within, values);
  sum_by_ring({transport, compress}, topology.between_hosts, topology.within_host.part(values));
  topology.within_host.all_gather(within, values);
}

/// Sums as a parameter server does. Everything passes through the root's link, so the time grows with the ranks.
void sum_by_server(Pipeline pipeline, const Ring& all, const View& values) {
  const View nothing = values.flat_slice(0, 0);
  if (all.position == 0) {
    for (int rank = 1; rank < all.size(); ++rank)
      pipeline.send_receive(nothing, rank, {values, /*accumulate=*/true}, rank);
    pipeline.round(values);
    for (int rank = 1; rank < all.size(); ++rank) pipeline.send_receive(values, rank, {nothing}, rank);
  } else {
    pipeline.send_receive(values, 0, {nothing}, 0);
    pipeline.drain();
    pipeline.send_receive(nothing, 0, {values}, 0);
  }
  pipeline.drain();
}

}  // namespace

Topology::Topology(const std::vector<int>& hosts, int rank)
    : all{.ranks = std::vector<int>(hosts.size()), .position = rank}, within_host{.ranks = {rank}} {
  std::iota(all.ranks.begin(), all.ranks.end(), 0);
  between_hosts = all;

  std::map<int, std::vector<int>> ranks_of;
  for (const int other : all.ranks) ranks_of[hosts[other]].push_back(other);
  const Ring mine = ring_of(ranks_of[hosts[rank]], rank);
  std::vector<int> peers;
  for (const auto& [host, ranks] : ranks_of) {
    if (ranks.size() != mine.ranks.size()) return;
    peers.push_back(ranks[mine.position]);
  }
  within_host = mine;
  between_hosts = ring_of(peers, rank);
}

// A ring takes two hops per rank, where the libraries' trees take two per doubling of the ranks. The ring wins once the
// message is long enough to hide that latency.
Algorithm algorithm_for(Algorithm asked, const Topology& topology, std::size_t bytes, Transport::Traits traits) {
  if (asked != Algorithm::automatic) return asked;
  const bool two_levels = topology.within_host.size() > 1 && topology.between_hosts.size() > 1;
  const std::size_t hops = 2 * (two_levels ? topology.within_host.ranks.size() + topology.between_hosts.ranks.size() - 2
                                           : topology.all.ranks.size() - 1);
  if (bytes < hops * traits.latency_bytes) return Algorithm::library;
  return two_levels ? Algorithm::hierarchical : Algorithm::ring;
}

void all_reduce(Transport& transport, const Topology& topology, const SumOptions& options, const View& values) {
  const bool compress = options.bfloat16_wire;
  // MPI and NCCL do not compress, so with bfloat16 on the wire every message counts as long.
  const std::size_t bytes = compress ? std::numeric_limits<std::size_t>::max() : values.bytes();
  switch (algorithm_for(options.algorithm, topology, bytes, transport.traits())) {
    case Algorithm::ring:
      if (compress || !transport.sum_in_shared_memory(values)) sum_by_ring({transport, compress}, topology.all, values);
      break;
    case Algorithm::hierarchical: sum_by_hosts(transport, topology, compress, values); break;
    case Algorithm::server: sum_by_server({transport, compress}, topology.all, values); break;
    default: transport.library_sum(values);
  }
}

}  // namespace whorl::dist::detail
