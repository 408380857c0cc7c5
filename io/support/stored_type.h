// How a file stores a channel's values: their type, their packing, and the values that mark missing data.
#pragma once

#include <whorl/core/shape.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <functional>
#include <limits>
#include <string>
#include <string_view>
#include <vector>

namespace whorl::io {

/// One value exactly as a file stores it, in this machine's byte order: a float's bits with zeros above them, or an
/// integer widened to 64 bits. Its lowest `StoredType::bytes` bytes are the stored value.
using StoredValue = std::uint64_t;

/// Convert between a float32 and its bits.
inline StoredValue to_stored(float value) { return std::bit_cast<std::uint32_t>(value); }
inline float to_float(StoredValue value) { return std::bit_cast<float>(static_cast<std::uint32_t>(value)); }

/// A type that the C++ language lacks, such as a 12-bit integer, is described as float64, and so is a computed field.
struct StoredType {
  enum class Kind : std::uint8_t { floating, signed_integer, unsigned_integer };

  /// Stands for a cell that was never written, in a type that `marks_gaps`.
  static constexpr StoredValue gap = 0x7ffd'9e37'79b9'7f4bU;

  Kind kind = Kind::floating;
  int bytes = 4;
  double scale = 1;  ///< physical = stored * scale + offset
  double offset = 0;
  std::vector<StoredValue> fill_values;  ///< The values that mark missing data.
  /// NetCDF's valid range, in stored units. Other programs mask the values outside it.
  double valid_min = -std::numeric_limits<double>::infinity();
  double valid_max = std::numeric_limits<double>::infinity();
  bool marks_gaps = false;
  /// Whether the file can hold only some values of this type, as an enumeration does. No value may then be changed.
  bool is_discrete = false;
  /// Whether the file's type is wider than float64, so that its values are rounded as they are read.
  bool is_rounded = false;

  bool is_integer() const { return kind != Kind::floating; }
  bool is_packed() const { return scale != 1 || offset != 0; }
  /// Whether some physical values are integers that a double cannot hold.
  bool is_wide_integer() const { return is_integer() && bytes == 8 && !is_packed(); }
  bool is_gap(StoredValue value) const { return marks_gaps && value == gap; }
  /// Whether the value is a fill value or a gap.
  bool is_missing(StoredValue value) const {
    return is_gap(value) || std::ranges::find(fill_values, value) != fill_values.end();
  }

  /// Whether the value is a finite number that is neither missing nor outside the valid range.
  bool is_valid(StoredValue value) const {
    const double number = to_number(value);
    return number >= valid_min && number <= valid_max && std::isfinite(to_physical(value));
  }

  /// Return the ends of the type's finite range.
  StoredValue lowest() const;
  StoredValue highest() const;

  /// Returns the double that is nearest to a stored value, which is not unpacked.
  double to_number(StoredValue value) const {
    if (kind == Kind::signed_integer) return static_cast<double>(static_cast<std::int64_t>(value));
    if (kind == Kind::unsigned_integer) return static_cast<double>(value);
    if (bytes == 4) return to_float(value);
    return bytes == 8 ? std::bit_cast<double>(value) : half_to_number(value);
  }
  /// Returns the finite stored value that is nearest to a number, which must not be NaN.
  StoredValue from_number(double number) const;

  /// Returns the physical value, which is NaN for a missing one.
  double to_physical(StoredValue value) const {
    if (is_missing(value)) return std::numeric_limits<double>::quiet_NaN();
    return is_packed() ? unpack(to_number(value)) : to_number(value);
  }
  /// Does as `to_physical`, but is exact for wide integers too.
  long double to_extended(StoredValue value) const;
  /// Returns the nearest stored value that is in the valid range and is no fill value. NaN becomes the first fill
  /// value, or else NaN, or 0 in an integer type. A floating type keeps an infinity.
  StoredValue from_physical(double physical) const;

  bool operator==(const StoredType&) const = default;

 private:
  static double half_to_number(StoredValue value);
  double unpack(double number) const;
};

/// The stored types of each sample's channels. They change only from one file to the next.
class StoredTypes {
 public:
  /// Sets the types of the samples from `first_sample` on. The first call starts at 0, and the others follow in order.
  void add(Index first_sample, std::vector<StoredType> channels);

  const std::vector<StoredType>& of(Index sample) const;
  bool all_are(const std::function<bool(const StoredType&)>& test) const;

  /// Convert to and from JSON. `from_text` throws an InputError that names `source` unless the text describes that
  /// many channels.
  std::string to_text() const;
  static StoredTypes from_text(std::string_view text, Index channels, const std::string& source);

 private:
  std::vector<Index> first_samples_;
  std::vector<std::vector<StoredType>> channels_;
};

}  // namespace whorl::io
