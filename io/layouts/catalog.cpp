#include <fmt/ranges.h>
#include <whorl/core/check.h>
#include <whorl/io/layouts/catalog.h>
#include <whorl/io/layouts/file_kinds.h>
#include <whorl/io/layouts/formats/raw.h>
#include <whorl/io/layouts/paths.h>
#include <whorl/io/support/limits.h>

#include <algorithm>
#include <filesystem>

namespace whorl::io::detail {

NumberType NumberType::from_numpy(std::string_view name) {
  static const std::map<std::string_view, std::string_view> codes{
      {"float16", "f2"}, {"float32", "f4"}, {"float64", "f8"}, {"half", "f2"},  {"single", "f4"},
      {"double", "f8"},  {"e", "f2"},       {"f", "f4"},       {"d", "f8"},     {"int8", "i1"},
      {"int16", "i2"},   {"int32", "i4"},   {"int64", "i8"},   {"uint8", "u1"}, {"uint16", "u2"},
      {"uint32", "u4"},  {"uint64", "u8"},  {"bool", "u1"},    {"b1", "u1"},    {"?", "u1"}};
  NumberType type{.big_endian = name.starts_with('>')};
  if (name.find_first_of("<>|=") == 0) name.remove_prefix(1);
  if (const auto code = codes.find(name); code != codes.end()) name = code->second;
  if (name.size() != 2 || name.find_last_of("1248") != 1) return {};
  type.bytes = name[1] - '0';
  if (name[0] == 'f' && type.bytes > 1) type.kind = Kind::floating;
  if (name[0] == 'i') type.kind = Kind::signed_integer;
  if (name[0] == 'u') type.kind = Kind::unsigned_integer;
  return type;
}

std::string NumberType::name() const {
  constexpr std::array kinds{"non-standard ", "float", "int", "uint"};
  return fmt::format("{}{}{}{}", big_endian && bytes > 1 ? "big-endian " : "", kinds.at(static_cast<std::size_t>(kind)),
                     8 * bytes, kind == Kind::foreign ? "-bit" : "");
}

bool Array::is_list() const {
  return std::ranges::count_if(shape, [](Index size) { return size > 1; }) <= 1;
}

double Array::values() const {
  double count = 1;
  for (const Index size : shape) count *= static_cast<double>(size);
  return count;
}

TimeList TimeList::of(std::vector<double> values, const NumberType& stored) {
  const bool is_single = stored.kind == NumberType::Kind::floating && stored.bytes <= 4;
  const double epsilon = is_single ? std::numeric_limits<float>::epsilon() : std::numeric_limits<double>::epsilon();
  double largest = 0;
  for (const double time : values) largest = std::max(largest, std::abs(time));
  return {.values = std::move(values), .rounding = largest * epsilon};
}

void Listing::set_only_array(Array array) {
  std::filesystem::path stem = std::filesystem::path(file).stem();
  if (stem.extension() == ".bin" || stem.extension() == ".dat") stem = stem.stem();  // as in "Uf48.bin.f32"
  array.path = "/" / stem;
  arrays = {std::move(array)};
  is_one_array = true;
}

Listing list_file(const std::string& file, const RawLayout& raw) {
  Listing listing{.file = file, .stamp = stamp_of(file)};
  if (const Format* format = format_of(file)) {
    listing.format = format->id;
    format->list(listing);
  } else if (!raw.shape.empty()) {
    listing.format = FileFormat::raw;
    listing.set_only_array(describe_raw(InputFile(file), raw));
  } else {
    refuse_kind(InputFile(file));
  }
  for (std::vector<Array>* arrays : {&listing.arrays, &listing.scalars}) {
    for (Array& array : *arrays) {
      array.file = file;
      array.stamp = listing.stamp;
      array.format = listing.format;
      double values = 1;
      for (const Index size : array.shape) values *= std::max(std::abs(static_cast<double>(size)), 1.0);
      if (values > limits::array_values || std::ranges::any_of(array.shape, [](Index size) { return size < 0; }))
        array.defect = "it has more than 2^50 values, which is the limit";
    }
  }
  std::ranges::sort(listing.arrays, natural_less, &Array::path);
  return listing;
}

Array find_array(const std::string& file, const std::string& path) {
  Listing listing = list_file(file);
  std::vector<Array>& arrays = listing.arrays;
  std::ranges::move(listing.scalars, std::back_inserter(arrays));
  const auto found = std::ranges::find(arrays, path, &Array::path);
  require(found != arrays.end(), "{} has no array of numbers at {}.", file, path);
  require(found->defect.empty(), "Cannot read {}: {}.", found->title(), found->defect);
  return *found;
}

std::string format_shape(const std::vector<Index>& shape) { return fmt::format("({})", fmt::join(shape, ", ")); }

}  // namespace whorl::io::detail
