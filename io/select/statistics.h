// The statistics of a data set, from which its normalisation is made.
#pragma once

#include <whorl/core/shard.h>
#include <whorl/io/select/dataset.h>
#include <whorl/io/select/normalization.h>

#include <functional>
#include <vector>

namespace whorl::io {

/// Says which samples and values `measure` takes into account.
struct Survey {
  Shard shard;  ///< This rank's share of the samples.
  /// A larger data set is subsampled to this many samples, which are the same in every run.
  Index most_samples = std::numeric_limits<Index>::max();
  /// Optional: for each channel, the lowest and the highest value that counts.
  std::vector<std::pair<double, double>> within;
  /// Optional: is called with the moments of each measured sample, in order.
  std::function<void(Index sample, const std::vector<Moments>&)> see;
};

/// Returns each channel's moments over the valid values in this shard's samples, of which there may be none. Merging
/// the results of all shards gives the moments of the whole data set.
std::vector<Moments> measure(const Dataset& data, const Survey& survey = {});

/// Returns `standard` with a mean profile, taken over up to `most_samples` samples and along the `averaged` axes. The
/// result's scales are the standard deviations of the fluctuations about that profile.
Normalization with_profile(Normalization standard, const Dataset& data, const AxisSet& averaged, Index most_samples);

}  // namespace whorl::io
