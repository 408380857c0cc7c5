// Converts between the stored values of a channel and the numbers that the codec computes with.
#pragma once

#include <whorl/io/support/stored_type.h>

namespace whorl::codec {

/// Numbers a type's values in rising order, with -0 just below +0.
class Ranks {
 public:
  /// A float's last `unused_bits` are 0, and do not count.
  explicit Ranks(const io::StoredType& type, int unused_bits = 0)
      : is_integer_(type.is_integer()),
        lowest_(type.lowest()),
        sign_(std::uint64_t{1} << (8 * type.bytes - 1)),
        unused_bits_(unused_bits) {}

  std::uint64_t of(io::StoredValue value) const {
    if (is_integer_) return value - lowest_;
    const std::uint64_t size = (value & (sign_ - 1)) >> unused_bits_;
    // Signs are often random, so there is no branch: a negative value's size becomes -1 - size.
    return sign_ + (size ^ -static_cast<std::uint64_t>((value & sign_) != 0));
  }

  io::StoredValue value_at(std::uint64_t rank) const {
    if (is_integer_) return rank + lowest_;
    return rank < sign_ ? sign_ | ((sign_ - 1 - rank) << unused_bits_ & (sign_ - 1))
                        : (rank - sign_) << unused_bits_ & (sign_ - 1);
  }

 private:
  bool is_integer_;
  io::StoredValue lowest_;
  std::uint64_t sign_;
  int unused_bits_;
};

/// The values from `lowest` to `highest`. A value's position is its distance from their middle, not unpacked.
class NumberLine {
 public:
  NumberLine(const io::StoredType& type, io::StoredValue lowest, io::StoredValue highest)
      : type_(type),
        ranks_(type),
        is_float32_(!type.is_integer() && type.bytes == 4),
        lowest_(type.to_number(lowest)),
        highest_(type.to_number(highest)),
        lowest_rank_(ranks_.of(lowest)),
        highest_rank_(ranks_.of(highest)),
        middle_rank_(highest_rank_ - (highest_rank_ - lowest_rank_) / 2),
        middle_(type.is_integer() ? type.to_number(ranks_.value_at(middle_rank_)) : lowest_ / 2 + highest_ / 2) {}

  const io::StoredType& type() const { return type_; }
  /// Returns the largest distance of a value from the middle.
  double reach() const {
    return type_.is_integer() ? static_cast<double>(middle_rank_ - lowest_rank_) : highest_ / 2 - lowest_ / 2;
  }

  double position_of(io::StoredValue value) const {
    if (is_float32_) return io::to_float(value) - middle_;
    if (!type_.is_integer()) return type_.to_number(value) - middle_;
    const std::uint64_t rank = ranks_.of(value);
    return rank < middle_rank_ ? -static_cast<double>(middle_rank_ - rank) : static_cast<double>(rank - middle_rank_);
  }

  /// Returns the distance between two values. Their positions may be too coarse for that.
  double distance(io::StoredValue a, io::StoredValue b) const {
    if (!type_.is_integer()) return std::abs(type_.to_number(a) - type_.to_number(b));
    return static_cast<double>(ranks_.of(a) < ranks_.of(b) ? b - a : a - b);
  }

  double position_of_physical(double physical) const {
    return within(type_.is_packed() ? (physical - type_.offset) / type_.scale : physical) - middle_;
  }

  /// Returns the nearest value on the line. NaN gives the lowest.
  io::StoredValue value_at(double position) const {
    if (is_float32_) return io::to_stored(static_cast<float>(within(middle_ + position)));
    if (!type_.is_integer()) return nearest_to(middle_ + position);
    const double distance = std::min(std::max(-0x1p63, std::floor(position + 0.5)), 0x1p63);
    return moved(middle_rank_, distance < 0, static_cast<std::uint64_t>(std::abs(distance)));
  }

  /// Returns the nearest value on the line, for a floating type.
  io::StoredValue nearest_to(double number) const { return type_.from_number(within(number)); }

  /// Returns the integer that lies a distance from the one of this rank, or else the line's end.
  io::StoredValue moved(std::uint64_t rank, bool is_down, std::uint64_t distance) const {
    return ranks_.value_at(is_down ? rank - std::min(distance, rank - lowest_rank_)
                                   : rank + std::min(distance, highest_rank_ - rank));
  }

 private:
  double within(double number) const { return std::min(std::max(lowest_, number), highest_); }

  const io::StoredType& type_;
  Ranks ranks_;
  bool is_float32_;
  double lowest_;
  double highest_;
  std::uint64_t lowest_rank_;
  std::uint64_t highest_rank_;
  std::uint64_t middle_rank_;
  double middle_;
};

/// Returns the distance from a number to the next one in a floating type of so many bytes.
inline double spacing_at(double number, int bytes) {
  constexpr std::array epsilons{0x1p-10, 0x1p-23, 0x1p-52};
  constexpr std::array least{0x1p-24, 0x1p-149, 0x1p-1074};
  const auto power = std::bit_cast<double>(std::bit_cast<std::uint64_t>(number) & 0x7ff0'0000'0000'0000U);
  return std::max(std::min(power, 0x1p1023) * epsilons[bytes / 4], least[bytes / 4]);
}

}  // namespace whorl::codec
