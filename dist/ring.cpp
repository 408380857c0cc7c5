// The values are cut into one part a rank. Each rank only ever sends to the next, and sends less than twice
// its data however many ranks there are.
#include <whorl/dist/ring.h>

namespace whorl::dist::detail {
namespace {

/// Below this the time goes into the ring's 2 (ranks - 1) hops, and the libraries' trees need fewer.
constexpr std::size_t smallest_ring_bytes = 16384;

class Ring {
 public:
  Ring(Transport& transport, const View& values)
      : transport_(transport), values_(values), rank_(transport.shard().index), ranks_(transport.shard().count) {}

  /// Each part travels round once and gathers every rank's terms. Rank r ends with the sum of part r + 1.
  void reduce_scatter(const View& scratch) {
    for (int hop = 0; hop < ranks_ - 1; ++hop) {
      const View mine = part(rank_ - hop - 1);
      const View theirs = scratch.flat_slice(0, mine.size());
      pass_on(part(rank_ - hop), theirs);
      transport_.add(mine, theirs);
    }
  }

  /// Each finished part travels round once more, and is copied.
  void all_gather() {
    for (int hop = 0; hop < ranks_ - 1; ++hop) pass_on(part(rank_ + 1 - hop), part(rank_ - hop));
  }

 private:
  int wrap(int index) const { return (index + ranks_) % ranks_; }

  View part(int index) const {
    const Range range = Shard{.index = wrap(index), .count = ranks_}.part_of(values_.size());
    return values_.flat_slice(range.first, range.count);
  }

  void pass_on(const View& send, const View& receive) {
    transport_.exchange(send, wrap(rank_ + 1), receive, wrap(rank_ - 1));
  }

  Transport& transport_;
  View values_;
  int rank_;
  int ranks_;
};

}  // namespace

void all_reduce(Transport& transport, Algorithm algorithm, const View& values, const View& scratch) {
  if (algorithm == Algorithm::library || (algorithm == Algorithm::automatic && values.bytes() < smallest_ring_bytes)) {
    transport.library_sum(values);
    return;
  }
  Ring ring(transport, values);
  ring.reduce_scatter(scratch);
  ring.all_gather();
}

}  // namespace whorl::dist::detail
