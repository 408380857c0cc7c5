#include <whorl/codec/values/channel_coder.h>
#include <whorl/codec/values/refinement.h>

namespace whorl::codec {
namespace {

/// Returns a channel's field without its values.
Field steps_and_holes(const Channel& channel) {
  const double unit = channel.header.step_of(0, channel.type);
  Field field{.holes = channel.special.holes, .is_whole = channel.type.is_integer() && unit == 1};
  for (Index frame = 0; frame < channel.size[time_axis]; ++frame) {
    field.steps.push_back(
        static_cast<float>(std::clamp(channel.header.step_of(frame, channel.type) / unit, 0x1p-60, 0x1p60)));
    field.is_whole &= field.steps.back() == 1;
  }
  return field;
}

double position_of_estimate(const NumberLine& line, double physical) {
  const double position = line.position_of_physical(physical);
  return line.type().is_integer() ? std::floor(position + 0.5) : position;
}

/// Calls `visit(cell, value)` for each cell of a grid, in order.
template <class AnyGrid, class Visit>
void for_each_value(AnyGrid& grid, const Visit& visit) {
  const Index width = grid.width();
  Index first = 0;
  for_each_row(grid.size(), [&](const GridIndex& row) {
    auto* const values = grid.at(row);
    for (Index x = 0; x < width; ++x) visit(first + x, values[x]);
    first += width;
  });
}

}  // namespace

Field field_of(const Channel& channel, std::span<const double> estimate) {
  Field field = steps_and_holes(channel);
  field.values = Grid(channel.size);
  const NumberLine line = channel.line();
  const double factor = 1 / channel.header.step_of(0, channel.type);
  const io::StoredValue* const values = channel.values.data();
  if (estimate.empty()) {
    for_each_value(field.values, [&, line](Index cell, float& value) {
      value = static_cast<float>(line.position_of(values[cell]) * factor);
    });
  } else {
    for_each_value(field.values, [&, line](Index cell, float& value) {
      value = static_cast<float>(line.position_of(values[cell]) * factor -
                                 position_of_estimate(line, estimate[cell]) * factor);
    });
  }
  if (const std::optional<io::StoredValue> end = channel.saturated) {
    const float shift = end == channel.header.lowest ? -0.51F : 0.51F;
    for_each_value(field.values, [&](Index cell, float& value) { value += values[cell] == *end ? shift : 0; });
  }
  if (field.holes.empty()) return field;
  for_each_row(channel.size, [&](const GridIndex& row) {
    float* const own = field.values.at(row);
    std::transform(own, own + field.values.width(), field.holes.at(row), own,
                   [](float value, float hole) { return hole != 0 ? 0 : value; });
  });
  return field;
}

template <class Coder>
void ChannelCoder<Coder>::code_header(Channel& channel) {
  ChannelHeader& header = channel.header;
  const Ranks ranks(channel.type);
  // Even in a damaged code, the ends are finite and in order.
  const auto code_end = [&](io::StoredValue end, io::StoredValue least) {
    const std::uint64_t rank = coder_.code_bits(ranks.of(end), 8 * channel.type.bytes);
    return ranks.value_at(std::clamp(rank, ranks.of(least), ranks.of(channel.type.highest())));
  };
  header.lowest = code_end(header.lowest, channel.type.lowest());
  header.highest = code_end(header.highest, header.lowest);
  header.tolerance = header.tolerance.code_with(coder_);
  header.levels.resize(channel.size[time_axis]);
  if (coder_.code_bit(std::ranges::any_of(header.levels, std::identity()))) {
    for (std::size_t i = 1; i < header.levels.size(); ++i)
      header.levels[i] =
          header.levels[i - 1] + levels_.code(coder_, header.levels[i] - header.levels[i - 1]) % (1 << 16);
  }
  if (!coder_.code_bit(header.least_step.has_value())) return;
  header.least_step = header.least_step.value_or(ShortNumber()).code_with(coder_);
  header.unused_bits = static_cast<int>(coder_.code_bits(header.unused_bits, 6));
}

// Each correction is the number of cells from the one before, and the distance to the original. A 0 ends the list.
template <class Coder>
void ChannelCoder<Coder>::code_corrections(const Channel& channel, std::vector<io::StoredValue>& restored) {
  const Ranks ranks(channel.type);
  std::uint64_t next = 0;
  const auto code_one = [&](std::uint64_t gap) {
    gap = gaps_.code_unsigned(coder_, gap);
    if (gap == 0 || gap > restored.size() - next) return false;
    next += gap;
    io::StoredValue& value = restored[next - 1];
    const io::StoredValue wanted = Coder::is_encoder ? channel.values[next - 1] : value;
    value = ranks.value_at(ranks.of(value) +
                           corrections_.code(coder_, static_cast<Index>(ranks.of(wanted) - ranks.of(value))));
    return true;
  };
  // NOLINTNEXTLINE(bugprone-unchecked-optional-access): an encoder's channel has a check
  if (Coder::is_encoder && !channel.check->allows_all(channel.header.lowest, channel.header.highest)) {
    channel.for_each_ordinary([&](Index cell, Index /*frame*/) {
      const io::StoredValue value = channel.values[cell];
      if (value == channel.saturated ? restored[cell] != value : !channel.check->allows(value, restored[cell]))
        code_one(cell + 1 - next);
    });
  }
  while (code_one(0)) {
  }
}

template <class Coder>
std::vector<io::StoredValue> ChannelCoder<Coder>::code(Channel& channel, std::span<const double> estimate,
                                                       Field field) {
  special_cells_.code(channel.special);
  if (channel.is_all_special()) return channel.special.values;
  code_header(channel);

  const NumberLine line = channel.line();
  const double unit = channel.header.step_of(0, channel.type);
  std::vector<io::StoredValue> restored(cells_of(channel.size));
  io::StoredValue* const values = restored.data();
  if (!Coder::is_encoder) field = steps_and_holes(channel);
  const Grid steps = pyramid_ != nullptr ? pyramid_->code(field) : Grid(channel.size);
  if (estimate.empty()) {
    for_each_value(steps, [&, line](Index cell, float value) { values[cell] = line.value_at(unit * value); });
  } else {
    for_each_value(steps, [&, line](Index cell, float value) {
      values[cell] = line.value_at(position_of_estimate(line, estimate[cell]) + unit * value);
    });
  }
  if (pyramid_ != nullptr && channel.header.least_step)
    refine(coder_, refinements_ ? *refinements_ : refinements_.emplace(), channel, restored);
  code_corrections(channel, restored);

  if (channel.special.holes.empty()) return restored;
  auto special = channel.special.values.begin();
  for_each_value(channel.special.holes, [&](Index cell, float hole) {
    if (hole != 0) values[cell] = *special++;
  });
  return restored;
}

template class ChannelCoder<RangeEncoder>;
template class ChannelCoder<RangeDecoder>;

}  // namespace whorl::codec
