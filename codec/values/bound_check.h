// Decides whether a restored value may stand for an original. Only the encoder does this, so no archive depends on it.
#pragma once

#include <whorl/io/support/stored_type.h>

#include <cmath>
#include <span>

namespace whorl::codec {

/// The narrowest type to which physical values can be rounded within their bounds.
enum class Precision : std::uint8_t { float32, float64, exact };

/// `values` are channels last. `types` and `bounds` have an entry for each channel.
Precision precision_for(std::span<const io::StoredValue> values, std::span<const io::StoredType> types,
                        std::span<const double> bounds);

/// Returns how far a value of a type that `is_rounded` may have moved as it was read.
double reading_error_of(double physical);

/// Checks the bound for one channel: in the stored type, and after rounding to `precision` or to any wider type.
class BoundCheck {
 public:
  BoundCheck(const io::StoredType& type, double bound, Precision precision);

  /// Whether a value is finite, and marks nothing as missing. No other value may be changed or be arrived at.
  bool is_ordinary(io::StoredValue value) const {
    return value != default_fill_ && std::isfinite(is_plain_float32_ ? io::to_float(value) : type_.to_physical(value));
  }

  /// Whether all values from `lowest` to `highest` are ordinary.
  bool are_ordinary(io::StoredValue lowest, io::StoredValue highest) const;

  /// Whether no check is needed, since any value from `lowest` to `highest` may stand for any other.
  bool allows_all(io::StoredValue lowest, io::StoredValue highest) const {
    return is_plain_float32_ && std::isinf(bound_) && are_ordinary(lowest, highest);
  }

  /// `original` must be ordinary.
  bool allows(io::StoredValue original, io::StoredValue restored) const {
    if (restored == original) return true;
    if (!is_ordinary(restored)) return false;
    return is_plain_float32_ ? std::abs(double{io::to_float(original)} - io::to_float(restored)) < bound_
                             : allows_in_any_type(original, restored);
  }

 private:
  bool allows_in_any_type(io::StoredValue original, io::StoredValue restored) const;
  template <class Real>
  bool is_near(Real original, Real restored, double room) const;

  const io::StoredType& type_;
  double bound_;
  Precision precision_;
  io::StoredValue default_fill_;
  bool is_plain_float32_;
};

}  // namespace whorl::codec
