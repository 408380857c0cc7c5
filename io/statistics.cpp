#include <whorl/io/statistics.h>

#include <algorithm>

namespace whorl::io {
namespace {

/// Two passes. The first sums distances from one of the values, so that a constant channel's mean is exact.
Moments moments_of(std::span<const double> channels_last, std::size_t channel, std::size_t channels) {
  Moments moments;
  const double pivot = channels_last[channel];
  double sum = 0;
  for (std::size_t i = channel; i < channels_last.size(); i += channels) {
    sum += channels_last[i] - pivot;
    moments.count += 1;
    moments.min = std::min(moments.min, channels_last[i]);
    moments.max = std::max(moments.max, channels_last[i]);
  }
  moments.mean = pivot + sum / moments.count;
  for (std::size_t i = channel; i < channels_last.size(); i += channels) {
    moments.m2 += (channels_last[i] - moments.mean) * (channels_last[i] - moments.mean);
  }
  return moments;
}

}  // namespace

std::vector<Moments> measure(const Dataset& data, Shard shard) {
  std::vector<Moments> channels(data.channels().size());
  const Range samples = shard.part_of(data.size());
  for (Index sample = samples.first; sample < samples.end(); ++sample) {
    data.scan(sample, [&](std::span<const double> values) {
      for (std::size_t c = 0; c < channels.size(); ++c) channels[c].merge(moments_of(values, c, channels.size()));
    });
  }
  return channels;
}

}  // namespace whorl::io
