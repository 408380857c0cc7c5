#include <fmt/ranges.h>
#include <whorl/core/check.h>
#include <whorl/io/layouts/catalog.h>
#include <whorl/io/layouts/file_kinds.h>
#include <whorl/io/layouts/paths.h>
#include <whorl/io/support/input_file.h>
#include <whorl/io/support/limits.h>

#include <algorithm>

namespace whorl::io::detail {

std::string NumberType::name() const {
  constexpr std::array kinds{"non-standard ", "float", "int", "uint"};
  return fmt::format("{}{}{}{}", big_endian && bytes > 1 ? "big-endian " : "", kinds.at(static_cast<std::size_t>(kind)),
                     8 * bytes, kind == Kind::foreign ? "-bit" : "");
}

Listing list_file(const std::string& file) {
  const InputFile input(file);
  Listing listing{.file = file, .stamp = input.stamp(), .is_npy = is_npy(input)};
  if (listing.is_npy) {
    listing.arrays = {describe_npy(input)};
  } else {
    list_hdf5(listing);
  }
  for (Array& array : listing.arrays) {
    array.file = file;
    array.stamp = listing.stamp;
    double values = 1;
    for (const Index size : array.shape) values *= std::max(std::abs(static_cast<double>(size)), 1.0);
    if (values > limits::array_values || std::ranges::any_of(array.shape, [](Index size) { return size < 0; })) {
      array.defect = "it has more than 2^50 values, which is the limit";
    }
  }
  std::ranges::sort(listing.arrays, natural_less, &Array::path);
  return listing;
}

Array find_array(const std::string& file, const std::string& path) {
  const Listing listing = list_file(file);
  const auto found = std::ranges::find(listing.arrays, path, &Array::path);
  require(found != listing.arrays.end(), "{} has no array of numbers at {}.", file, path);
  require(found->defect.empty(), "Cannot read {}: {}.", found->title(), found->defect);
  return *found;
}

std::string format_shape(const std::vector<Index>& shape) { return fmt::format("({})", fmt::join(shape, ", ")); }

}  // namespace whorl::io::detail
