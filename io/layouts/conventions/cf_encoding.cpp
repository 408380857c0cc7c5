// Sections 2.2, 2.5.1 and 8.1 of the CF conventions.
#include <whorl/core/check.h>
#include <whorl/io/layouts/conventions/cf.h>
#include <whorl/io/layouts/names.h>

#include <algorithm>
#include <cfloat>
#include <charconv>
#include <cmath>

namespace whorl::io::detail {
namespace {

bool is_float32(const NumberType& type) { return type.kind == NumberType::Kind::floating && type.bytes == 4; }

/// Some writers store a number as text, as in "-9999".
Attribute as_numbers(Attribute attribute) {
  std::string text = attribute.text();
  std::erase_if(text, [](char letter) { return letter == ' ' || letter == '+'; });
  double number = 0;
  if (const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number); error == std::errc())
    return {.type = NumberType::from_numpy("f8"), .numbers = {number}};
  return attribute;
}

/// Reads numbers that are meant in the variable's stored type, although the attribute may have another.
class StoredNumbers {
 public:
  StoredNumbers(const NumberType& type, bool is_made_unsigned) : type_(type), is_made_unsigned_(is_made_unsigned) {}

  double of(double number) const {
    if (is_made_unsigned_ && number < 0) return number + std::ldexp(1.0, static_cast<int>(8 * type_.bytes));
    return is_float32(type_) && std::abs(number) <= FLT_MAX ? static_cast<float>(number) : number;
  }

  void add_fill_values(const Attribute& fills, Array& array) const {
    for (const double fill : fills.numbers) {
      if (!std::isfinite(fill)) continue;  // invalid anyway
      add_once(of(fill), array);
      // A float32 attribute of 1e20 stands for the 1e20 of a wider variable too.
      if (is_float32(fills.type))
        add_once(of(std::strtod(fmt::to_string(static_cast<float>(fill)).c_str(), nullptr)), array);
    }
    if (type_.is_integer() && type_.bytes == 8)
      std::ranges::copy(fills.integers, std::back_inserter(array.exact_fills));
  }

 private:
  static void add_once(double fill, Array& array) {
    if (std::ranges::count(array.fill_values, fill) == 0) array.fill_values.push_back(fill);
  }

  NumberType type_;
  bool is_made_unsigned_;
};

/// The constants NC_FILL_SHORT to NC_FILL_UINT64 of netcdf.h.
Attribute default_fill_of(const NumberType& type) {
  if (!type.is_integer()) return type.bytes < 4 ? Attribute() : Attribute{.numbers = {9.9692099683868690e36}};
  if (type.bytes == 1) return {};
  const std::uint64_t ones = ~std::uint64_t{0} >> (64 - 8 * type.bytes);
  const std::uint64_t magnitude = (type.kind == NumberType::Kind::signed_integer ? ones / 2 : ones) - type.bytes / 8;
  if (type.kind == NumberType::Kind::unsigned_integer)
    return {.numbers = {static_cast<double>(magnitude)}, .integers = {magnitude}};
  return {.numbers = {-static_cast<double>(magnitude)}, .integers = {~magnitude + 1}};
}

void read_packing(const FindAttribute& find, Array& array) {
  for (const auto& [name, number] : {std::pair("scale_factor", &array.scale), std::pair("add_offset", &array.offset)}) {
    const Attribute attribute = as_numbers(find(name));
    if (attribute.numbers.size() == 1) {
      *number = attribute.numbers.front();
    } else if (!attribute.is_empty()) {
      array.defect = fmt::format("its {} is not one number", name);
    }
  }
}

void read_valid_range(const FindAttribute& find, const StoredNumbers& stored, Array& array) {
  const auto set_limit = [&](const Attribute& attribute, bool is_lowest) {
    if (attribute.numbers.empty()) return;
    double limit = is_lowest ? attribute.numbers.front() : attribute.numbers.back();
    // Some files give a packed variable's range in physical units, which they show by the attribute's type.
    if (array.is_packed() && array.type.is_integer() && !attribute.type.is_integer()) {
      limit = std::round((limit - array.offset) / array.scale);
      is_lowest = is_lowest == (array.scale > 0);
    } else {
      limit = stored.of(limit);
    }
    if (std::isfinite(limit)) (is_lowest ? array.valid_min : array.valid_max) = limit;
  };
  const Attribute range = find("valid_range");
  set_limit(range.numbers.size() == 2 ? range : as_numbers(find("valid_min")), true);
  set_limit(range.numbers.size() == 2 ? range : as_numbers(find("valid_max")), false);
}

}  // namespace

void read_encoding(const FindAttribute& find, DefaultFill default_fill, Array& array) {
  const Attribute default_value = default_fill_of(array.type);
  const bool is_made_unsigned =
      array.type.kind == NumberType::Kind::signed_integer && lower_case(find("_Unsigned").text()) == "true";
  if (is_made_unsigned) array.type.kind = NumberType::Kind::unsigned_integer;
  const StoredNumbers stored(array.type, is_made_unsigned);

  const Attribute fill = as_numbers(find("_FillValue"));
  stored.add_fill_values(fill, array);
  stored.add_fill_values(as_numbers(find("missing_value")), array);
  if (fill.numbers.empty() && default_fill == DefaultFill::netcdf) stored.add_fill_values(default_value, array);

  read_packing(find, array);
  read_valid_range(find, stored, array);
}

void add_telling_fill_value(const Attribute& fill, Array& array) {
  if (!fill.numbers.empty() && std::abs(fill.numbers.front()) >= 999)
    StoredNumbers(array.type, array.type.kind == NumberType::Kind::unsigned_integer).add_fill_values(fill, array);
}

}  // namespace whorl::io::detail
