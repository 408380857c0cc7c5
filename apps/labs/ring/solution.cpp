// The two halves of a ring all-reduce.
#include "lab.h"

#include <vector>

namespace whorl::labs::ring {

void shift(Link& link, std::span<const float> outgoing, std::span<float> incoming) {
  const int next = (link.rank() + 1) % link.ranks();
  const int previous = (link.rank() + link.ranks() - 1) % link.ranks();
  const bool sends_first = link.rank() % 2 == 0;
  if (sends_first) link.send(next, outgoing);
  link.receive(previous, incoming);
  if (!sends_first) link.send(next, outgoing);
}

void reduce_scatter(Link& link, std::span<float> values) {
  for (int hop = 1; hop < link.ranks(); ++hop) {
    const std::span<float> sums = part(values, link.rank() - hop - 1, link.ranks());
    std::vector<float> arrived(sums.size());
    shift(link, part(values, link.rank() - hop, link.ranks()), arrived);
    for (std::size_t i = 0; i < sums.size(); ++i) sums[i] += arrived[i];
  }
}

void all_gather(Link& link, std::span<float> values) {
  for (int hop = 1; hop < link.ranks(); ++hop)
    shift(link, part(values, link.rank() - hop + 1, link.ranks()), part(values, link.rank() - hop, link.ranks()));
}

}  // namespace whorl::labs::ring
