// Lab 4: ring all-reduce. Read handout.md, fill in the TODOs, and run `./run lab ring`.
#include "lab.h"

#include <vector>

namespace whorl::labs::ring {

void shift(Link& link, std::span<const float> outgoing, std::span<float> incoming) {
  const int next = (link.rank() + 1) % link.ranks();
  const int previous = (link.rank() + link.ranks() - 1) % link.ranks();
  // TODO (step 1): this looks right, and is not.
  link.send(next, outgoing);
  link.receive(previous, incoming);
}

void reduce_scatter(Link& link, std::span<float> values) {
  // TODO (step 2)
}

void all_gather(Link& link, std::span<float> values) {
  // TODO (step 3)
}

}  // namespace whorl::labs::ring
