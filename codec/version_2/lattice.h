// The evenly spaced points at which the codec predicts and restores a channel's values.
#pragma once

#include <whorl/io/support/stored_type.h>

#include <cfloat>
#include <cmath>

namespace whorl::codec::version_2 {

/// Converts between a channel's stored values and whole numbers of units, which count from an origin. A value's
/// position is its distance from the origin, not unpacked. Archives depend on every bit of `units_of_physical` and
/// `value_of`, so their arithmetic is part of the file format and must never change.
class Lattice {
 public:
  static constexpr Index units_in_a_step = 16;

  /// `bound` is in physical units. An origin other than 0 lets a 64-bit type resolve small changes in large values.
  Lattice(const io::StoredType& type, double bound, io::StoredValue origin = 0);

  Index units_of_physical(double physical) const {
    const double position = (is_packed_ ? (physical - type_.offset) / type_.scale : physical) - origin_number_;
    return exists_ ? whole(position / unit_) : 0;
  }

  /// Never returns a subnormal float32 or float64, since some processors are set to flush them to zero.
  io::StoredValue value_of(Index units) const {
    const double position = static_cast<double>(units) * unit_;
    if (type_.is_integer() || type_.bytes != 4) return value_at(position);
    return std::abs(position) < FLT_MIN
               ? 0
               : io::to_stored(static_cast<float>(std::clamp<double>(position, -FLT_MAX, FLT_MAX)));
  }

 private:
  /// Rounds to the nearest integer, whatever the processor's rounding mode. NaN becomes 0.
  static Index whole(double number) {
    constexpr double largest = 0x1p40;
    if (std::isnan(number)) return 0;
    return static_cast<Index>(std::clamp(number, -largest, largest) + (number < 0 ? -0.5 : 0.5));
  }

  io::StoredValue value_at(double position) const;

  const io::StoredType& type_;
  bool is_packed_;
  double tolerance_;
  double unit_;
  bool exists_;  // whether the bound leaves room for any point
  double origin_number_;
  // An integer's rank is its distance from the lowest value of its type.
  io::StoredValue lowest_;
  std::uint64_t origin_rank_;
  std::uint64_t highest_rank_;
};

}  // namespace whorl::codec::version_2
