// The values are cut into one part a rank. Each rank only ever sends to the next, and sends less than twice
// its data however many ranks there are.
#pragma once

#include <whorl/dist/collectives/pipeline.h>

#include <vector>

namespace whorl::dist::detail {

struct Ring {
  std::vector<int> ranks;
  int place = 0;  ///< This rank's among them.

  int size() const { return static_cast<int>(ranks.size()); }
  /// The part that belongs to the rank so many places before this one.
  View part(const View& values, int places_back = 0) const;

  /// Each part travels round once and gathers every rank's terms. Each rank ends with the sum of its own.
  void reduce_scatter(Pipeline& pipeline, const View& values) const;
  /// Each rank's part travels round once, and is copied.
  void all_gather(Pipeline& pipeline, const View& values) const;
};

}  // namespace whorl::dist::detail
