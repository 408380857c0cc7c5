#include <whorl/codec/values/channel.h>

#include <cfloat>
#include <map>

namespace whorl::codec {
namespace {

/// The multiscale coder computes in float32, which resolves this share of a channel's reach well enough.
constexpr double finest_share = 0x1p-17;

/// Returns a value that fills whole regions, such as 0 in a solid or -9999 for no data, if there is one.
std::optional<io::StoredValue> find_filler(std::span<const io::StoredValue> values, const BoundCheck& check) {
  std::map<io::StoredValue, Index> repeats;
  for (std::size_t cell = 4; cell < values.size(); cell += 5) {
    const io::StoredValue value = values[cell];
    if (value == values[cell - 1] && value == values[cell - 2] && value == values[cell - 4] && check.is_ordinary(value))
      ++repeats[value];
  }
  const auto commonest = std::ranges::max_element(repeats, {}, [](const auto& entry) { return entry.second; });
  if (commonest == repeats.end() || commonest->second <= std::ssize(values) / 1000) return std::nullopt;
  return commonest->first;
}

/// Whether the values mostly approach the filler before they reach it. The edge of its regions is then ragged, and
/// would take many bytes as a mask.
bool is_approached(const Channel& channel, io::StoredValue filler, double tolerance) {
  const double number = channel.type.to_number(filler);
  Index balance = 0;
  for (std::size_t cell = 1; cell < channel.values.size(); ++cell) {
    const auto [before, value] = std::pair(channel.values[cell - 1], channel.values[cell]);
    if ((before == filler) != (value == filler))
      balance += std::abs(channel.type.to_number(value == filler ? before : value) - number) < tolerance ? 1 : -1;
  }
  return balance > 0;
}

/// Returns the lowest and the highest value. A NaN lies beyond the infinity of its sign.
std::pair<io::StoredValue, io::StoredValue> extremes_of(const Channel& channel) {
  const Ranks ranks(channel.type);
  std::uint64_t lowest = ~std::uint64_t{0};
  std::uint64_t highest = 0;
  for (const io::StoredValue value : channel.values) {
    lowest = std::min(lowest, ranks.of(value));
    highest = std::max(highest, ranks.of(value));
  }
  return {ranks.value_at(lowest), ranks.value_at(highest)};
}

/// Finds the special cells, and the range of the others. A number outside the limits is special too.
void classify(Channel& channel, std::optional<io::StoredValue> filler, double least, double most) {
  channel.special = {};
  // Most channels have no special cell, and their extremes show that quickly.
  if (!filler) {
    const auto [lowest, highest] = std::tie(channel.header.lowest, channel.header.highest) = extremes_of(channel);
    // NOLINTNEXTLINE(bugprone-unchecked-optional-access): the caller has made the check
    if (channel.check->are_ordinary(lowest, highest) && channel.type.to_number(lowest) >= least &&
        channel.type.to_number(highest) <= most)
      return;
  }
  const Ranks ranks(channel.type);
  std::uint64_t lowest = ~std::uint64_t{0};
  std::uint64_t highest = 0;
  const io::StoredValue* value = channel.values.data();
  for_each_row(channel.size, [&](const GridIndex& row) {
    for (Index x = 0; x < channel.size[row_axis]; ++x, ++value) {
      const double number = channel.type.to_number(*value);
      if (number >= least && number <= most && *value != filler && channel.check->is_ordinary(*value)) {
        lowest = std::min(lowest, ranks.of(*value));
        highest = std::max(highest, ranks.of(*value));
        continue;
      }
      channel.special.prepare(channel.size);
      channel.special.holes.at(row)[x] = 1;
      channel.special.values.push_back(*value);
    }
  });
  channel.header.lowest = ranks.value_at(lowest);
  channel.header.highest = ranks.value_at(highest);
}

/// Returns limits that leave out only outliers. With those in the range, every value would need refining.
std::pair<double, double> limits_without_outliers(const Channel& channel, double tolerance) {
  std::vector<double> some;
  Index seen = 0;
  const Index every = (cells_of(channel.size) - std::ssize(channel.special.values)) / 1000 | 1;
  channel.for_each_ordinary([&](Index cell, Index /*frame*/) {
    if (seen++ % every == 0) some.push_back(channel.type.to_number(channel.values[cell]));
  });
  std::ranges::sort(some);
  const double low = some[some.size() / 100];
  const double high = some[some.size() - 1 - some.size() / 100];
  const double room = std::max(32 * (high - low), tolerance / finest_share / 2);
  return {std::max(low - room, channel.type.valid_min), std::min(high + room, channel.type.valid_max)};
}

double stored_tolerance(const io::StoredType& type, Goal goal, double physical) {
  if (type.is_discrete) physical = 0;
  double tolerance = physical / std::abs(type.scale);
  // The last hundredth is left for the rounding errors of whoever unpacks the values.
  if (type.is_packed() && goal == Goal::largest_error) tolerance *= 0.99;
  if (!type.is_integer()) return tolerance;
  // Rounding to the nearest integer takes back up to a half.
  return goal == Goal::largest_error ? std::floor(tolerance) + 0.5 : std::max(tolerance, 0.5);
}

/// A level follows its frame's tolerance only once that has moved on, since each change costs bits.
std::vector<Index> levels_of(std::span<const double> tolerances) {
  std::vector<Index> levels;
  Index level = 0;
  for (const double tolerance : tolerances) {
    const double exact = ChannelHeader::levels_in_octave * std::log2(tolerance / tolerances.front());
    if (std::isfinite(exact) && std::abs(exact - static_cast<double>(level)) > 1.25) level = std::lround(exact);
    levels.push_back(level);
  }
  return levels;
}

int unused_bits_of(const Channel& channel) {
  io::StoredValue all = io::StoredValue{1} << (8 * channel.type.bytes - 2);
  channel.for_each_ordinary([&](Index cell, Index /*frame*/) { all |= channel.values[cell]; });
  return channel.type.is_integer() ? 0 : std::countr_zero(all);
}

/// Takes from the tolerance what the rounding of floats usually adds to an error. If that is much, values are refined.
void choose_steps(Channel& channel, Goal goal, double tolerance, double least_tolerance, Precision precision) {
  const io::StoredType& type = channel.type;
  ChannelHeader& header = channel.header;
  const double reach = channel.line().reach();
  const double lowest = type.to_number(header.lowest);
  const double highest = type.to_number(header.highest);
  const double largest = std::max(std::abs(lowest), std::abs(highest));
  // A tolerance beyond the range would only take the steps out of the range of floats.
  tolerance = std::min(tolerance, std::max(1024 * reach, type.is_integer() ? 0.5 : 0));
  if (precision == Precision::float32 && type.bytes > (type.is_integer() ? 2 : 4) && !type.is_packed() &&
      (!type.is_integer() || largest > 0x1p24))
    tolerance = std::max(tolerance - spacing_at(largest, 4), type.is_integer() ? 0.5 : tolerance / 2);

  // A mean error has no bound to protect, and floats hold small integers exactly.
  const bool needs_no_room = goal == Goal::mean_error || (type.is_integer() && tolerance == 0.5);
  const double rounding =
      needs_no_room
          ? 0
          : 0x1p-24 * reach + (type.is_integer() ? 0 : spacing_at(largest, type.bytes) * (type.bytes == 8 ? 1 : 0.5));
  least_tolerance = std::min(least_tolerance, tolerance);
  if (2 * least_tolerance >= std::max(finest_share * reach, DBL_MIN) && 4 * rounding <= least_tolerance) {
    header.tolerance = ShortNumber::below(tolerance - rounding);
    header.least_step.reset();
    return;
  }
  // A step below the spacing of the stored values would code digits that they do not have.
  header.unused_bits = unused_bits_of(channel);
  const double smallest = lowest < 0 && highest > 0 ? 0 : std::min(std::abs(lowest), std::abs(highest));
  const double spacing = type.is_integer() ? 0 : 0.9 * std::ldexp(spacing_at(smallest, type.bytes), header.unused_bits);
  header.tolerance = ShortNumber::below(tolerance);
  header.least_step = ShortNumber::below(std::max(finest_share * reach, std::min(spacing, reach)));
}

}  // namespace

double ChannelHeader::step_of(Index frame, const io::StoredType& type) const {
  return std::max(
      {2 * tolerance_of(frame), least_step.value_or(ShortNumber()).value(), type.is_integer() ? 1 : DBL_MIN});
}

Channel Channel::of(std::vector<io::StoredValue> values, const io::StoredType& type, const GridIndex& size, Goal goal,
                    std::span<const double> tolerances, Precision precision) {
  Channel channel{.type = type, .size = size, .values = std::move(values)};
  // For a mean error, any ordinary value may stand for another.
  channel.check.emplace(type, goal == Goal::largest_error ? tolerances.front() : INFINITY, precision);
  const std::optional<io::StoredValue> filler = find_filler(channel.values, *channel.check);
  const double least_tolerance = stored_tolerance(type, goal, std::ranges::min(tolerances));
  channel.header.levels = type.is_discrete ? std::vector<Index>(tolerances.size()) : levels_of(tolerances);
  const auto prepare = [&](std::optional<io::StoredValue> special) {
    classify(channel, special, type.valid_min, type.valid_max);
    if (channel.is_all_special()) return;
    if (2 * least_tolerance < finest_share * channel.line().reach()) {
      const auto [least, most] = limits_without_outliers(channel, least_tolerance);
      classify(channel, special, least, most);
    }
    choose_steps(channel, goal, stored_tolerance(type, goal, tolerances.front()), least_tolerance, precision);
  };
  if (filler && is_approached(channel, *filler, least_tolerance)) {
    prepare(std::nullopt);
    ChannelHeader& header = channel.header;
    for (io::StoredValue* end : {&header.lowest, &header.highest}) {
      if (header.least_step || std::abs(type.to_number(*end) - type.to_number(*filler)) >= least_tolerance / 2)
        continue;
      if (goal == Goal::largest_error) channel.saturated = *end = *filler;
      return channel;
    }
  }
  prepare(filler);
  return channel;
}

}  // namespace whorl::codec
