#include <whorl/dist/collectives/ring.h>

namespace whorl::dist::detail {
namespace {

void send_to_next(const Ring& ring, Pipeline& pipeline, const View& send, const Output& receive) {
  const int size = ring.size();
  pipeline.send_receive(send, ring.ranks[(ring.position + 1) % size], receive,
                        ring.ranks[(ring.position + size - 1) % size]);
}

}  // namespace

View Ring::part(const View& values, int offset) const {
  const Range range = aligned_part({.index = (position + size() - offset) % size(), .count = size()}, values.size());
  return values.flat_slice(range.first, range.count);
}

void Ring::reduce_scatter(Pipeline& pipeline, const View& values) const {
  for (int hop = 1; hop < size(); ++hop) {
    send_to_next(*this, pipeline, part(values, hop), {part(values, hop + 1), /*accumulate=*/true});
  }
  pipeline.drain();
}

void Ring::all_gather(Pipeline& pipeline, const View& values) const {
  pipeline.round(part(values));
  for (int hop = 1; hop < size(); ++hop) send_to_next(*this, pipeline, part(values, hop - 1), {part(values, hop)});
  pipeline.drain();
}

}  // namespace whorl::dist::detail
