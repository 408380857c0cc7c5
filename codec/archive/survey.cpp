#include <whorl/codec/archive/block_grid.h>
#include <whorl/codec/archive/survey.h>
#include <whorl/core/progress_meter.h>
#include <whorl/io/select/field_reader.h>
#include <whorl/io/select/stored_reader.h>

#include <cfloat>
#include <cstring>

namespace whorl::codec {
namespace {

/// The moments' extremes are doubles, which would round integers of 64 bits.
struct Summary {
  io::Moments moments;
  io::Moments inner;
  long double lowest = INFINITY;
  long double highest = -INFINITY;

  void merge(const Summary& other) {
    if (other.moments.count == 0) return;
    moments.merge(other.moments);
    if (other.inner.count > 0) inner.merge(other.inner);
    lowest = std::min(lowest, other.lowest);
    highest = std::max(highest, other.highest);
  }
};

/// `physical_of(value)` returns a double or a long double, whichever holds the channel's values, or else NaN.
template <class PhysicalOf>
Summary summarize(std::span<const io::StoredValue> values, std::size_t step, const PhysicalOf& physical_of) {
  using Real = decltype(physical_of(0));
  Real lowest = INFINITY;
  Real highest = -lowest;
  // Distances from one of the values keep a small spread about a large mean.
  Real pivot = NAN;
  for (std::size_t i = 0; i < values.size() && !std::isfinite(pivot); i += step) pivot = physical_of(values[i]);
  double count = 0;
  double sum = 0;
  double squares = 0;
  for (std::size_t i = 0; i < values.size(); i += step) {
    const Real physical = physical_of(values[i]);
    if (!std::isfinite(physical)) continue;
    lowest = std::min(lowest, physical);
    highest = std::max(highest, physical);
    const auto distance = static_cast<double>(physical - pivot);
    count += 1;
    sum += distance;
    squares += distance * distance;
  }
  if (count == 0) return {};
  return {.moments = {.count = count,
                      .mean = static_cast<double>(pivot + sum / count),
                      .m2 = std::max(squares - sum * (sum / count), 0.0),
                      .min = static_cast<double>(lowest),
                      .max = static_cast<double>(highest)},
          .lowest = lowest,
          .highest = highest};
}

template <class PhysicalOf>
Summary summarize(std::span<const io::StoredValue> values, std::size_t step, bool with_inner,
                  const PhysicalOf& physical_of) {
  using Real = decltype(physical_of(0));
  Summary summary = summarize(values, step, physical_of);
  const auto inner_of = [&, lowest = static_cast<Real>(summary.lowest),
                         highest = static_cast<Real>(summary.highest)](io::StoredValue value) {
    const Real physical = physical_of(value);
    return physical > lowest && physical < highest ? physical : NAN;
  };
  if (with_inner) summary.inner = summarize(values, step, inner_of).moments;
  return summary;
}

Summary summary_of(std::span<const io::StoredValue> values, std::span<const io::StoredType> types, bool with_inner,
                   std::size_t channel) {
  const io::StoredType& type = types[channel];
  const std::span own = values.subspan(channel);
  if (type == io::StoredType())
    return summarize(own, types.size(), with_inner, [](io::StoredValue value) { return double{io::to_float(value)}; });
  if (type.is_wide_integer())
    return summarize(own, types.size(), with_inner,
                     [&](io::StoredValue value) { return type.is_valid(value) ? type.to_extended(value) : NAN; });
  return summarize(own, types.size(), with_inner,
                   [&](io::StoredValue value) { return type.is_valid(value) ? type.to_physical(value) : NAN; });
}

/// Calls `take(sample, summaries)` for pieces of this rank's samples, in order.
template <class Take>
void survey(const io::Dataset& data, const dist::Group& group, bool with_inner, const Take& take) {
  group.agree([&] {
    const io::StoredReader reader(data);
    const Range mine = group.shard().part_of(data.size());
    Index cells = 0;
    for (Index sample = mine.first; sample < mine.end(); ++sample) cells += volume(data.extent(sample));
    ProgressMeter meter("Measuring the data", cells);
    std::vector<std::pair<Index, io::Box>> pieces;
    const auto summarize_pieces = [&] {
      const auto summaries = on_all_threads(std::ssize(pieces), [&](Index i) {
        const auto& [sample, box] = pieces[i];
        const std::vector<io::StoredValue> values = reader.read(sample, box);
        std::vector<Summary> channels(data.channels().size());
        for (std::size_t c = 0; c < channels.size(); ++c)
          channels[c] = summary_of(values, reader.types().of(sample), with_inner, c);
        return channels;
      });
      for (std::size_t i = 0; i < pieces.size(); ++i) {
        take(pieces[i].first, summaries[i]);
        meter.advance(volume(pieces[i].second.size));
      }
      pieces.clear();
    };
    const Index piece_cells = std::max<Index>((Index{1} << 18) / std::ssize(data.channels()), 1);
    for (Index sample = mine.first; sample < mine.end(); ++sample) {
      io::detail::for_each_piece({.size = data.extent(sample)}, piece_cells, [&](const io::Box& box) {
        pieces.emplace_back(sample, box);
        if (std::ssize(pieces) >= 16 * kernels::cpu::max_workers()) summarize_pieces();
      });
    }
    summarize_pieces();
  });
}

}  // namespace

std::vector<double> ranges_of(const io::Dataset& data, const dist::Group& group) {
  const std::size_t channels = data.channels().size();
  std::vector<Summary> totals(channels);
  survey(data, group, /*with_inner=*/false, [&](Index /*sample*/, const std::vector<Summary>& piece) {
    for (std::size_t c = 0; c < channels; ++c) totals[c].merge(piece[c]);
  });
  const std::vector<Summary> all = group.all_gather(totals);
  for (std::size_t i = 0; i < all.size(); ++i) totals[i % channels].merge(all[i]);
  std::vector<double> ranges(channels);
  std::ranges::transform(totals, ranges.begin(), [](const Summary& channel) {
    return static_cast<double>(std::clamp<long double>(channel.highest - channel.lowest, 0, DBL_MAX));
  });
  return ranges;
}

std::vector<SampleMoments> moments_of_samples(const io::Dataset& data, const dist::Group& group) {
  const std::size_t channels = data.channels().size();
  const Range mine = group.shard().part_of(data.size());
  std::vector<SampleMoments> own(mine.count * channels);
  survey(data, group, /*with_inner=*/true, [&](Index sample, const std::vector<Summary>& piece) {
    for (std::size_t c = 0; c < channels; ++c) {
      SampleMoments& sums = own[(sample - mine.first) * channels + c];
      if (piece[c].moments.count > 0) sums.all.merge(piece[c].moments);
      if (piece[c].inner.count > 0) sums.inner.merge(piece[c].inner);
    }
  });
  std::string bytes;
  for (const std::string& part :
       group.all_gather(std::string(reinterpret_cast<const char*>(own.data()), own.size() * sizeof(SampleMoments))))
    bytes += part;
  std::vector<SampleMoments> all(data.size() * channels);
  bytes.copy(reinterpret_cast<char*>(all.data()), bytes.size());
  return all;
}

io::Moments moments_of(std::span<const io::StoredValue> values, std::span<const io::StoredType> types,
                       std::size_t channel) {
  return summary_of(values, types, /*with_inner=*/false, channel).moments;
}

}  // namespace whorl::codec
