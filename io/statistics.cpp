#include <whorl/core/random.h>
#include <whorl/io/statistics.h>
#include <whorl/io/workers.h>

#include <algorithm>
#include <cmath>

namespace whorl::io {
namespace {

/// Two passes. The first sums distances from one of the values, so that a constant channel's mean is exact.
Moments moments_of(std::span<const double> channels_last, std::size_t channel, std::size_t channels) {
  Moments moments;
  while (channel < channels_last.size() && std::isnan(channels_last[channel])) channel += channels;
  if (channel >= channels_last.size()) return moments;
  const double pivot = channels_last[channel];
  const auto for_each_valid = [&](const auto& visit) {
    for (std::size_t i = channel; i < channels_last.size(); i += channels) {
      if (!std::isnan(channels_last[i])) visit(channels_last[i]);
    }
  };
  double sum = 0;
  for_each_valid([&](double value) {
    sum += value - pivot;
    moments.count += 1;
    moments.min = std::min(moments.min, value);
    moments.max = std::max(moments.max, value);
  });
  moments.mean = pivot + sum / moments.count;
  for_each_valid([&](double value) { moments.m2 += (value - moments.mean) * (value - moments.mean); });
  return moments;
}

std::vector<Moments> measure_sample(const Dataset& data, Index sample) {
  std::vector<Moments> channels(data.channels().size());
  data.scan(sample, [&](std::span<const double> values) {
    for (std::size_t c = 0; c < channels.size(); ++c) channels[c].merge(moments_of(values, c, channels.size()));
  });
  return channels;
}

}  // namespace

Index samples_worth_measuring(const Dataset& data) {
  constexpr Index most_values = Index{1} << 28;
  constexpr Index least_values_a_sample = 4096;  // opening its file costs as much
  const Index values = std::max(volume(data.extent(0)) * std::ssize(data.channels()), least_values_a_sample);
  return std::min(data.size(), std::max<Index>(2, most_values / values));
}

std::vector<Moments> measure(const Dataset& data, const Survey& survey) {
  // One from each of equal stretches. Evenly spaced ones could all fall on the same plane of their files.
  const Index count = std::min(data.size(), survey.most_samples);
  const auto chosen = [&](Index i) {
    const Index first = i * data.size() / count;
    return first + Random(0).below(i, (i + 1) * data.size() / count - first);
  };

  constexpr Index at_once = 64;
  std::vector<Moments> channels(data.channels().size());
  const Range mine = survey.shard.part_of(count);
  for (Index first = mine.first; first < mine.end(); first += at_once) {
    std::vector<std::vector<Moments>> samples(std::min(at_once, mine.end() - first));
    detail::share_out(std::ssize(samples), [&](Index i) { samples[i] = measure_sample(data, chosen(first + i)); });
    for (Index i = 0; i < std::ssize(samples); ++i) {
      for (std::size_t c = 0; c < channels.size(); ++c) channels[c].merge(samples[i][c]);
      if (survey.see) survey.see(chosen(first + i), samples[i]);
    }
  }
  return channels;
}

}  // namespace whorl::io
