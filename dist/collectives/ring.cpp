#include <whorl/dist/collectives/ring.h>

namespace whorl::dist::detail {
namespace {

void pass_on(const Ring& ring, Pipeline& pipeline, const View& send, const Output& receive) {
  const int size = ring.size();
  pipeline.pass(send, ring.ranks[(ring.place + 1) % size], receive, ring.ranks[(ring.place + size - 1) % size]);
}

}  // namespace

View Ring::part(const View& values, int places_back) const {
  const Range range = aligned_part({.index = (place + size() - places_back) % size(), .count = size()}, values.size());
  return values.flat_slice(range.first, range.count);
}

void Ring::reduce_scatter(Pipeline& pipeline, const View& values) const {
  for (int hop = 1; hop < size(); ++hop) {
    pass_on(*this, pipeline, part(values, hop), {part(values, hop + 1), /*accumulate=*/true});
  }
  pipeline.drain();
}

void Ring::all_gather(Pipeline& pipeline, const View& values) const {
  pipeline.round(part(values));
  for (int hop = 1; hop < size(); ++hop) pass_on(*this, pipeline, part(values, hop - 1), {part(values, hop)});
  pipeline.drain();
}

}  // namespace whorl::dist::detail
