// The ring all-reduce. The values are cut into one part per rank, and each rank sends only to the next. A rank sends
// less than twice the size of its data, however many ranks there are.
#pragma once

#include <whorl/dist/collectives/pipeline.h>

#include <vector>

namespace whorl::dist::detail {

struct Ring {
  std::vector<int> ranks;
  int position = 0;  ///< This rank's index in `ranks`.

  int size() const { return static_cast<int>(ranks.size()); }
  /// Returns the part of `values` that belongs to the rank `offset` positions before this rank.
  View part(const View& values, int offset = 0) const;

  /// Sends each part once round the ring, adding each rank's terms. Each rank ends with the sum of its own part.
  void reduce_scatter(Pipeline& pipeline, const View& values) const;
  /// Sends each rank's part once round the ring, so that every rank has a copy.
  void all_gather(Pipeline& pipeline, const View& values) const;
};

}  // namespace whorl::dist::detail
