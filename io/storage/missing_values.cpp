#include <fmt/ranges.h>
#include <whorl/core/check.h>
#include <whorl/io/storage/missing_values.h>

#include <cmath>

namespace whorl::io::detail {
namespace {

/// Returns the nearest value of the type that is no further out than a limit, so that comparing with it is exact.
template <class Value>
Value limit_as(double limit, Value inwards) {
  const auto rounded = static_cast<Value>(
      std::clamp<double>(limit, std::numeric_limits<Value>::lowest(), std::numeric_limits<Value>::max()));
  if (std::isinf(limit)) return static_cast<Value>(limit);
  const bool is_outside = inwards > 0 ? rounded < limit : rounded > limit;
  return is_outside ? std::nextafter(rounded, inwards) : rounded;
}

}  // namespace

template <class Value>
void make_physical(const Array& array, const Hyperslab& slab, bool masks, std::span<Value> values) {
  // These loops have no branches, so that the compiler makes vectors of them.
  const auto leave_out = [&](const auto& is_missing, const auto& describe) {
    if (masks) {
      for (Value& value : values) value = is_missing(value) ? Value{NAN} : value;
      return;
    }
    unsigned found = 0;
    for (const Value value : values) found |= is_missing(value) ? 1U : 0U;
    if (found == 0) return;
    const auto first = std::ranges::find_if(values, is_missing);
    fail_on_invalid(array, index_at(slab, first - values.begin()), describe(*first));
  };
  for (const double fill : array.fill_values) {
    const auto stored = limit_as<Value>(fill, INFINITY);
    if (stored != fill) continue;
    leave_out([stored](Value value) { return value == stored; },
              [](double value) { return fmt::format("its fill value {:g}", value); });
  }
  if (std::isfinite(array.valid_min) || std::isfinite(array.valid_max)) {
    const auto lowest = limit_as<Value>(array.valid_min, INFINITY);
    const auto highest = limit_as<Value>(array.valid_max, -INFINITY);
    leave_out([=](Value value) { return value < lowest || value > highest; },
              [&](double value) {
                return fmt::format("{:g}, which is outside its valid range of {:g} to {:g},", value, array.valid_min,
                                   array.valid_max);
              });
  }
  if (!array.is_packed()) return;
  for (Value& value : values) value = static_cast<Value>(value * array.scale + array.offset);
}

template void make_physical(const Array&, const Hyperslab&, bool, std::span<float>);
template void make_physical(const Array&, const Hyperslab&, bool, std::span<double>);

void fail_on_invalid(const Array& array, const Indices& index, const std::string& what) {
  fail<InputError>("{} holds {} at index [{}]. Repair the data, or leave such cells out with {} or {}.", array.title(),
                   what, fmt::join(index, ", "), "mask-invalid"_option, "slice"_option);
}

}  // namespace whorl::io::detail
