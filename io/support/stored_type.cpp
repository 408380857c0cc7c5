#include <whorl/core/check.h>
#include <whorl/io/support/half.h>
#include <whorl/io/support/stored_type.h>

#include <cfloat>
#include <cmath>
#include <nlohmann/json.hpp>

namespace whorl::io {

static_assert(std::numeric_limits<long double>::digits >= 64, "long double must hold every 64-bit integer.");

// NOLINTNEXTLINE(misc-use-internal-linkage): found by its argument's namespace
NLOHMANN_JSON_SERIALIZE_ENUM(StoredType::Kind, {{StoredType::Kind::floating, "float"},
                                                {StoredType::Kind::signed_integer, "int"},
                                                {StoredType::Kind::unsigned_integer, "uint"}})

namespace {

StoredValue sign_bit_of(const StoredType& type) { return StoredValue{1} << (8 * type.bytes - 1); }

/// Returns the next finite value in one direction, or the same value at the end of the type's range.
StoredValue next_value(const StoredType& type, StoredValue value, bool upwards) {
  if (value == (upwards ? type.highest() : type.lowest())) return value;
  if (type.is_integer()) return upwards ? value + 1 : value - 1;
  const StoredValue sign = sign_bit_of(type);
  if ((value & ~sign) == 0) return upwards ? 1 : sign + 1;
  return upwards == ((value & sign) == 0) ? value + 1 : value - 1;
}

/// Calls `visit(name, member)` for each member.
template <class Visit>
void for_each_member(const Visit& visit) {
  visit("kind", &StoredType::kind);
  visit("bytes", &StoredType::bytes);
  visit("scale", &StoredType::scale);
  visit("offset", &StoredType::offset);
  visit("fill_values", &StoredType::fill_values);
  visit("valid_min", &StoredType::valid_min);
  visit("valid_max", &StoredType::valid_max);
  visit("marks_gaps", &StoredType::marks_gaps);
  visit("is_discrete", &StoredType::is_discrete);
  visit("is_rounded", &StoredType::is_rounded);
}

/// Leaves out the members that have their default values.
nlohmann::json json_of(const StoredType& type) {
  nlohmann::json json = nlohmann::json::object();
  for_each_member([&](const char* name, auto member) {
    if (type.*member != StoredType().*member) json[name] = type.*member;
  });
  return json;
}

StoredType type_in(const nlohmann::json& json) {
  StoredType type;
  for_each_member([&](const char* name, auto member) {
    if (json.contains(name)) json.at(name).get_to(type.*member);
  });
  return type;
}

bool has_known_size(const StoredType& type) {
  return type.bytes == 2 || type.bytes == 4 || type.bytes == 8 || (type.bytes == 1 && type.is_integer());
}

}  // namespace

StoredValue StoredType::lowest() const {
  if (kind == Kind::floating) return highest() | sign_bit_of(*this);
  return kind == Kind::signed_integer ? ~highest() : 0;
}

StoredValue StoredType::highest() const {
  if (kind == Kind::floating) return from_number(DBL_MAX);
  return ~StoredValue{0} >> (64 - 8 * bytes + (kind == Kind::signed_integer ? 1 : 0));
}

double StoredType::half_to_number(StoredValue value) {
  return static_cast<double>(detail::Half{static_cast<std::uint16_t>(value)});
}

double StoredType::unpack(double number) const {
  // The product is rounded by itself, so that a machine with a fused multiply-add gets the same value.
  const volatile double product = number * scale;
  return product + offset;
}

StoredValue StoredType::from_number(double number) const {
  if (kind == Kind::floating) {
    if (bytes == 2) return detail::Half::nearest_to(number).bits;
    return bytes == 4 ? to_stored(static_cast<float>(std::clamp<double>(number, -FLT_MAX, FLT_MAX)))
                      : std::bit_cast<StoredValue>(std::clamp(number, -DBL_MAX, DBL_MAX));
  }
  number = std::round(number);
  if (number <= to_number(lowest())) return lowest();
  if (number >= to_number(highest())) return highest();
  return number < 0 ? static_cast<StoredValue>(static_cast<std::int64_t>(number)) : static_cast<StoredValue>(number);
}

long double StoredType::to_extended(StoredValue value) const {
  if (!is_wide_integer() || is_missing(value)) return to_physical(value);
  return kind == Kind::signed_integer ? static_cast<long double>(static_cast<std::int64_t>(value))
                                      : static_cast<long double>(value);
}

StoredValue StoredType::from_physical(double physical) const {
  if (std::isnan(physical) && !fill_values.empty()) return fill_values.front();
  if (std::isnan(physical) && is_integer()) return 0;
  if (!std::isfinite(physical) && !is_integer()) {
    // Infinity follows the highest value, and the first bit of the fraction makes it a quiet NaN.
    const StoredValue infinity = highest() + 1;
    if (std::isnan(physical)) return infinity | infinity >> 1U;
    return (physical < 0) != (scale < 0) ? lowest() + 1 : infinity;
  }
  const double number = std::min(std::max(is_packed() ? (physical - offset) / scale : physical, valid_min), valid_max);
  const StoredValue nearest = from_number(number);
  if (is_valid(nearest)) return nearest;
  const bool is_above = number >= to_number(nearest);
  StoredValue nearer = nearest;
  StoredValue farther = nearest;
  for (std::size_t tries = 0; tries <= fill_values.size(); ++tries) {
    nearer = next_value(*this, nearer, is_above);
    if (is_valid(nearer)) return nearer;
    farther = next_value(*this, farther, !is_above);
    if (is_valid(farther)) return farther;
  }
  return nearest;
}

void StoredTypes::add(Index first_sample, std::vector<StoredType> channels) {
  if (!channels_.empty() && channels_.back() == channels) return;
  first_samples_.push_back(first_sample);
  channels_.push_back(std::move(channels));
}

const std::vector<StoredType>& StoredTypes::of(Index sample) const {
  return channels_.at(std::ranges::upper_bound(first_samples_, sample) - first_samples_.begin() - 1);
}

bool StoredTypes::all_are(const std::function<bool(const StoredType&)>& test) const {
  return std::ranges::all_of(channels_, [&](const auto& types) { return std::ranges::all_of(types, test); });
}

std::string StoredTypes::to_text() const {
  nlohmann::json runs = nlohmann::json::array();
  for (std::size_t i = 0; i < channels_.size(); ++i) {
    nlohmann::json types = nlohmann::json::array();
    for (const StoredType& type : channels_[i]) types.push_back(json_of(type));
    runs.push_back(nlohmann::json::array({first_samples_[i], types}));
  }
  return runs.dump();
}

StoredTypes StoredTypes::from_text(std::string_view text, Index channels, const std::string& source) {
  StoredTypes result;
  bool fits = true;
  try {
    for (const nlohmann::json& run : nlohmann::json::parse(text)) {
      const Index first = run.at(0);
      std::vector<StoredType> types;
      for (const nlohmann::json& type : run.at(1)) types.push_back(type_in(type));
      fits &= std::ssize(types) == channels &&
              (result.first_samples_.empty() ? first == 0 : first > result.first_samples_.back());
      result.add(first, std::move(types));
    }
  } catch (const nlohmann::json::exception&) {
    fits = false;
  }
  require(fits && !result.channels_.empty() && result.all_are(has_known_size),
          "{} is damaged: the types of its channels cannot be read.", source);
  return result;
}

}  // namespace whorl::io
