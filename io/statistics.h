#pragma once

#include <whorl/core/shard.h>
#include <whorl/io/dataset.h>
#include <whorl/io/normalization.h>

#include <vector>

namespace whorl::io {

/// As many samples as hold about a gibibyte, and at least two.
Index samples_worth_measuring(const Dataset& data);

struct Survey {
  Shard shard;
  Index most_samples = std::numeric_limits<Index>::max();  ///< Of more, a random choice that is always the same.
  /// Sees each sample's own moments, in order.
  std::function<void(Index sample, const std::vector<Moments>&)> see;
};

/// Each channel's moments over the valid values of this shard's samples, which may be none. Merge those of all shards
/// for the whole.
std::vector<Moments> measure(const Dataset& data, const Survey& survey = {});

}  // namespace whorl::io
