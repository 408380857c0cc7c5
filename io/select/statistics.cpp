#include <whorl/core/check.h>
#include <whorl/core/progress_meter.h>
#include <whorl/io/select/field_reader.h>
#include <whorl/io/select/statistics.h>
#include <whorl/io/select/subsample.h>
#include <whorl/io/support/workers.h>

#include <algorithm>
#include <cmath>

namespace whorl::io {
namespace {

/// Two passes. The first sums distances from one of the values, so that a constant channel's mean is exact.
Moments moments_of(std::span<const double> channels_last, std::size_t channel, std::size_t channels,
                   const MeasureOptions& options) {
  const auto within = options.within.empty() ? std::pair(-HUGE_VAL, HUGE_VAL) : options.within[channel];
  const auto counts = [&](double value) { return value >= within.first && value <= within.second; };  // NaN does not
  Moments moments;
  while (channel < channels_last.size() && !counts(channels_last[channel])) channel += channels;
  if (channel >= channels_last.size()) return moments;
  const double pivot = channels_last[channel];
  const auto for_each_valid = [&](const auto& visit) {
    for (std::size_t i = channel; i < channels_last.size(); i += channels) {
      if (counts(channels_last[i])) visit(channels_last[i]);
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

std::vector<Moments> measure_sample(const Dataset& data, Index sample, const MeasureOptions& options,
                                    ProgressMeter& meter) {
  std::vector<Moments> channels(data.channels().size());
  data.scan(sample, [&](std::span<const double> values) {
    for (std::size_t c = 0; c < channels.size(); ++c)
      channels[c].merge(moments_of(values, c, channels.size(), options));
    meter.advance(std::ssize(values));
  });
  return channels;
}

}  // namespace

std::vector<Moments> measure(const Dataset& data, const MeasureOptions& options) {
  const Index count = std::min(data.size(), options.most_samples);
  const auto chosen = [&](Index i) { return stratified_sample(data.size(), i, count); };

  constexpr Index at_once = 64;
  std::vector<Moments> channels(data.channels().size());
  const Range mine = options.shard.part_of(count);
  Index cells = 0;
  for (Index i = mine.first; i < mine.end(); ++i) cells += volume(data.extent(chosen(i)));
  ProgressMeter meter("Measuring the data", cells * std::ssize(channels));
  for (Index first = mine.first; first < mine.end(); first += at_once) {
    std::vector<std::vector<Moments>> samples(std::min(at_once, mine.end() - first));
    detail::parallel_for(std::ssize(samples),
                         [&](Index i) { samples[i] = measure_sample(data, chosen(first + i), options, meter); });
    for (Index i = 0; i < std::ssize(samples); ++i) {
      for (std::size_t c = 0; c < channels.size(); ++c) channels[c].merge(samples[i][c]);
      if (options.on_sample) options.on_sample(chosen(first + i), samples[i]);
    }
  }
  return channels;
}

Normalization with_profile(Normalization standard, const Dataset& data, const AxisSet& averaged, Index most_samples) {
  constexpr Index most_values = Index{1} << 20;
  constexpr double farthest = 30;  // in standard deviations: outliers must not enter the mean
  const Extent field = data.smallest_extent();
  const Shape shape =
      Shape::of(1, each_axis([&](int axis) { return averaged[axis] ? 1 : field[axis]; }), std::ssize(data.channels()));
  require(shape.size() <= most_values,
          "{} profile would keep a mean of {} values, and the limit is {}. Name the axes along which the flow "
          "is uniform with {}.",
          "normalize"_option, shape.size(), most_values, "periodic"_option);
  Normalization result = standard;
  result.profile_size = shape.space();
  for (const detail::Block& block : data.blocks()) result.require_fits(block.extent);

  std::vector<Moments> cells(shape.size());
  const Index count = std::min(data.size(), most_samples);
  ProgressMeter meter("Measuring the mean profile", count);
  for (Index i = 0; i < count; ++i, meter.advance()) {
    const Index sample = stratified_sample(data.size(), i, count);
    detail::for_each_piece({.size = data.extent(sample)}, most_values, [&](const Box& box) {
      std::vector<float> values(volume(box.size) * shape.c);
      data.read(sample, box, standard, values.data());
      for (Index cell = 0; cell < volume(box.size); ++cell) {
        const Extent at{cell / (box.size[1] * box.size[2]), cell / box.size[2] % box.size[1], cell % box.size[2]};
        const auto place = [&](int axis) { return shape.space()[axis] > 1 ? box.origin[axis] + at[axis] : 0; };
        for (Index c = 0; c < shape.c; ++c) {
          const double value = values[cell * shape.c + c];
          if (std::abs(value) < farthest)
            cells[shape.offset(0, place(0), place(1), place(2)) + c].merge({.count = 1, .mean = value});
        }
      }
    });
  }

  result.profile.resize(shape.size());
  for (Index c = 0; c < shape.c; ++c) {
    Moments fluctuations;
    for (Index i = c; i < shape.size(); i += shape.c) fluctuations.merge({.count = cells[i].count, .m2 = cells[i].m2});
    const double spread = fluctuations.std() > 1e-4 ? fluctuations.std() : 1;
    result.scale[c] *= spread;
    for (Index i = c; i < shape.size(); i += shape.c) result.profile[i] = static_cast<float>(cells[i].mean / spread);
  }
  return result;
}

}  // namespace whorl::io
