#include <whorl/core/check.h>
#include <whorl/io/select/agreement.h>
#include <whorl/io/select/times.h>

#include <cmath>

namespace whorl::io::detail {
namespace {

/// Returns the list of positions along an axis of `Block::extent`, if its ends are known.
const Array* line_along(const Block& block, int axis) {
  const auto& found = block.coordinates[axis];
  return found.empty() || found.front()->ends.empty() ? nullptr : found.front().get();
}

double length_of(const Array& line) { return line.ends[1] - line.ends[0]; }

std::string describe_lines(const Array& a, const Array& b) {
  return fmt::format("{} runs from {:g} to {:g}, but {} from {:g} to {:g}", a.title(), a.ends[0], a.ends[1], b.title(),
                     b.ends[0], b.ends[1]);
}

void require_same_times(const Block& a, const Block& b) {
  std::array both{a, b};
  if (a.times.values.size() != b.times.values.size() || !to_common_units(both)) return;
  const TimeList& ours = both[0].times;
  const TimeList& theirs = both[1].times;
  const double tolerance = 0.501 * std::abs(UsualStep(ours.values).step) + ours.rounding + theirs.rounding;
  for (std::size_t i = 0; i < ours.values.size(); ++i) {
    require(std::abs(ours.values[i] - theirs.values[i]) <= tolerance + 1e-9 * std::abs(ours.values[i]),
            "{} at the time {} would be joined with {} at the time {}. Give {} files that cover the same times.",
            a.array().title(), ours.values[i], b.array().title(), theirs.values[i], "data"_option);
  }
}

}  // namespace

void require_same_times_and_places(const Block& a, const Block& b) {
  require_same_times(a, b);
  for (int axis = 0; axis < 3; ++axis) {
    const Array* ours = line_along(a, axis);
    const Array* theirs = line_along(b, axis);
    if (ours == nullptr || theirs == nullptr || ours->values() != theirs->values()) continue;
    // The cells at an end of a stretched mesh can be several times the mean size.
    const double cell = std::abs(length_of(*ours)) * std::min(4 / (ours->values() - 1), 0.5);
    require(std::abs(ours->ends[0] - theirs->ends[0]) <= cell && std::abs(ours->ends[1] - theirs->ends[1]) <= cell,
            "{} and {} lie on different grids: {}. Put them on one, or narrow {}.", a.array().title(),
            b.array().title(), describe_lines(*ours, *theirs), "fields"_option);
  }
}

void require_same_directions(std::span<const Block> blocks) {
  for (int axis = 0; axis < 3; ++axis) {
    const Array* first = nullptr;
    for (const Block& block : blocks) {
      const Array* line = line_along(block, axis);
      if (first == nullptr) first = line;
      if (line == nullptr || length_of(*line) * length_of(*first) >= 0) continue;
      fail<InputError>("Some samples would be mirror images of the others: {}. Reverse one, or narrow {}.",
                       describe_lines(*first, *line), "data"_option);
    }
  }
}

std::string describe_other_units(std::span<const Block> blocks) {
  for (const Block& block : blocks) {
    for (std::size_t i = 0; i < block.fields.size(); ++i) {
      const Array& first = blocks.front().fields[i].array;
      const Array& array = block.fields[i].array;
      if (first.units.empty() || array.units.empty() || first.units == array.units) continue;
      return fmt::format("{} has the units '{}', but {} has '{}'. The values are not converted.", first.title(),
                         first.units, array.title(), array.units);
    }
  }
  return "";
}

}  // namespace whorl::io::detail
