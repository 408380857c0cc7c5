#pragma once

#include <whorl/core/shard.h>
#include <whorl/io/select/dataset.h>
#include <whorl/io/select/normalization.h>

#include <vector>

namespace whorl::io {

struct Survey {
  Shard shard;
  Index most_samples = std::numeric_limits<Index>::max();  ///< Of more, a random choice that is always the same.
  /// Optional: for each channel, the lowest and the highest value that counts.
  std::vector<std::pair<double, double>> within;
  /// Sees each sample's own moments, in order.
  std::function<void(Index sample, const std::vector<Moments>&)> see;
};

/// Each channel's moments over the valid values of this shard's samples, which may be none. Merge those of all shards
/// for the whole.
std::vector<Moments> measure(const Dataset& data, const Survey& survey = {});

/// Adds to a standard normalisation the mean over so many samples and over the `averaged` axes. Its scales become those
/// of the fluctuations.
Normalization with_profile(Normalization standard, const Dataset& data, const AxisSet& averaged, Index most_samples);

}  // namespace whorl::io
