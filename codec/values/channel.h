// One channel of a block, and how finely it is coded.
#pragma once

#include <whorl/codec/multiscale/plan.h>
#include <whorl/codec/values/bound_check.h>
#include <whorl/codec/values/number_line.h>
#include <whorl/codec/values/short_number.h>
#include <whorl/codec/values/special_cells.h>

#include <optional>

namespace whorl::codec {

/// What the code says of a channel before its values. Distances are in stored units.
struct ChannelHeader {
  static constexpr Index levels_in_octave = 4;

  io::StoredValue lowest = 0;  ///< Of the cells that are not special.
  io::StoredValue highest = 0;
  ShortNumber tolerance;      ///< Half of the first frame's quantisation step.
  std::vector<Index> levels;  ///< How much larger each frame's tolerance is.
  /// Set if floats cannot resolve the tolerance. The multiscale code then stops at this step, and each value is
  /// refined.
  std::optional<ShortNumber> least_step;
  int unused_bits = 0;  ///< The zeros in which all values of a floating type end.

  double tolerance_of(Index frame) const {
    return ShortNumber{tolerance.code + levels[frame] * (ShortNumber::octave / levels_in_octave)}.value();
  }
  double step_of(Index frame, const io::StoredType& type) const;
};

struct Channel {
  const io::StoredType& type;
  GridIndex size;
  SpecialCells special;
  ChannelHeader header;
  // Only the encoder has these:
  std::vector<io::StoredValue> values;
  std::optional<BoundCheck> check;
  /// Set if an end of the range fills whole regions, and must come back exactly. It is coded as a value beyond that
  /// end, since the decoder keeps all values within the range.
  std::optional<io::StoredValue> saturated;

  /// Chooses how to code the values. `tolerances` has one for each frame, in physical units: a bound, or half of a
  /// step that gives the mean error. The restored values will be rounded to `precision`.
  static Channel of(std::vector<io::StoredValue> values, const io::StoredType& type, const GridIndex& size, Goal goal,
                    std::span<const double> tolerances, Precision precision);

  bool is_all_special() const { return std::ssize(special.values) == cells_of(size); }
  NumberLine line() const { return {type, header.lowest, header.highest}; }

  /// Calls `visit(cell, frame)` for each cell that is not special, in order.
  template <class Visit>
  void for_each_ordinary(const Visit& visit) const {
    const Index width = size[row_axis];
    Index first = 0;
    for_each_row(size, [&](const GridIndex& row) {
      const float* const holes = special.holes.empty() ? nullptr : special.holes.at(row);
      for (Index x = 0; x < width; ++x) {
        if (holes == nullptr || holes[x] == 0) visit(first + x, row[time_axis]);
      }
      first += width;
    });
  }
};

}  // namespace whorl::codec
