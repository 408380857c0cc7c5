#include <whorl/codec/values/bound_check.h>

#include <cfloat>
#include <cmath>

namespace whorl::codec {
namespace {

/// NetCDF's programs mask this value in a variable that names no fill value.
io::StoredValue default_fill_of(const io::StoredType& type) {
  if (!type.is_integer()) return type.bytes > 2 ? type.from_number(9.9692099683868690e36) : type.highest() + 1;
  const io::StoredValue wide = type.bytes == 8 ? 1 : 0;
  return type.kind == io::StoredType::Kind::signed_integer ? type.lowest() + 1 + wide : type.highest() - wide;
}

template <class Real>
Precision precision_of(Real physical, double room) {
  if (std::abs(static_cast<double>(physical) - physical) > room) return Precision::exact;
  if (std::abs(physical) > FLT_MAX) return Precision::float64;
  // A subnormal float32 may be flushed to zero.
  const float rounded = std::abs(physical) < FLT_MIN ? 0 : static_cast<float>(static_cast<double>(physical));
  return std::abs(rounded - physical) > room ? Precision::float64 : Precision::float32;
}

Precision precision_of(const io::StoredType& type, io::StoredValue value, double bound) {
  const double physical = type.to_physical(value);
  if (std::isfinite(physical)) {
    return type.is_wide_integer()
               ? precision_of(type.to_extended(value), bound)
               : precision_of(physical, type.is_rounded ? bound - reading_error_of(physical) : bound);
  }
  constexpr std::uint64_t beyond_float32 = (1U << 29U) - 1;
  const bool loses_payload = (std::bit_cast<std::uint64_t>(physical) & beyond_float32) != 0;
  return bound == 0 && loses_payload ? Precision::float64 : Precision::float32;
}

}  // namespace

Precision precision_for(std::span<const io::StoredValue> values, std::span<const io::StoredType> types,
                        std::span<const double> bounds) {
  Precision precision = Precision::float32;
  for (std::size_t c = 0; c < types.size(); ++c) {
    const io::StoredType& type = types[c];
    if (!type.is_packed() && type.bytes <= (type.is_integer() ? 2 : 4)) continue;
    for (std::size_t i = c; i < values.size(); i += types.size())
      precision = std::max(precision, precision_of(type, values[i], bounds[c]));
  }
  return precision;
}

double reading_error_of(double physical) { return std::max(std::abs(physical) * DBL_EPSILON, DBL_MIN); }

BoundCheck::BoundCheck(const io::StoredType& type, double bound, Precision precision)
    : type_(type),
      bound_(type.is_discrete ? 0 : bound),
      precision_(precision),
      default_fill_(default_fill_of(type)),
      is_plain_float32_(type == io::StoredType()) {}

bool BoundCheck::are_ordinary(io::StoredValue lowest, io::StoredValue highest) const {
  const auto is_between = [&](io::StoredValue value) {
    return type_.to_number(value) >= type_.to_number(lowest) && type_.to_number(value) <= type_.to_number(highest);
  };
  return is_ordinary(lowest) && is_ordinary(highest) && !is_between(default_fill_) && !type_.marks_gaps &&
         std::ranges::none_of(type_.fill_values, is_between);
}

bool BoundCheck::allows_in_any_type(io::StoredValue original, io::StoredValue restored) const {
  const double from = type_.to_number(original);
  const double to = type_.to_number(restored);
  if ((from < type_.valid_min) != (to < type_.valid_min) || (from > type_.valid_max) != (to > type_.valid_max))
    return false;
  if (type_.is_wide_integer()) return is_near(type_.to_extended(original), type_.to_extended(restored), bound_);

  const double physical = type_.to_physical(original);
  double room = type_.is_rounded ? bound_ - reading_error_of(physical) : bound_;
  if (type_.is_packed()) {
    // Other programs unpack a short type in float32.
    const bool is_short = type_.bytes <= (type_.is_integer() ? 2 : 4);
    const double size = std::abs(type_.offset) + std::max(std::abs(from), std::abs(to)) * std::abs(type_.scale);
    room -= 2 * size * (is_short ? FLT_EPSILON : DBL_EPSILON);
  }
  return is_near(physical, type_.to_physical(restored), room);
}

template <class Real>
bool BoundCheck::is_near(Real original, Real restored, double room) const {
  // The difference of two integers is exact. Any other may have been rounded down to the bound.
  const bool is_exact = type_.is_integer() && !type_.is_packed();
  const auto is_within = [&](Real a, Real b) { return is_exact ? std::abs(a - b) <= room : std::abs(a - b) < room; };
  // A user may compare with the original as it is stored, or as it is rounded to the same type.
  const auto holds_rounded = [&](auto rounded_original, auto rounded_restored) {
    return is_within(original, rounded_restored) && is_within(rounded_original, rounded_restored);
  };
  const auto wide_original = static_cast<double>(original);
  const auto wide_restored = static_cast<double>(restored);
  if (!is_within(original, restored)) return false;
  if (precision_ == Precision::exact) return true;
  if (!holds_rounded(wide_original, wide_restored)) return false;
  return precision_ == Precision::float64 ||
         (std::abs(wide_restored) <= FLT_MAX &&
          holds_rounded(static_cast<float>(wide_original), static_cast<float>(wide_restored)));
}

}  // namespace whorl::codec
