#include <fmt/ranges.h>
#include <whorl/core/check.h>
#include <whorl/io/layouts/hdf5_listing.h>
#include <whorl/io/select/coordinates.h>
#include <whorl/io/storage/array_reader.h>

#include <algorithm>
#include <cmath>

namespace whorl::io::detail {
namespace {

/// One of a field's space axes.
struct StoredAxis {
  char letter;
  StridedRange steps;
  Indices space_shape;  ///< The stored lengths of all the field's space axes,
  std::size_t place;    ///< and which of them this is.

  Index length() const { return space_shape[place]; }
};

std::optional<StoredAxis> stored_axis(const Block& block, int letter) {
  for (const Field& field : block.fields) {
    StoredAxis found{.letter = block.letters[letter]};
    for (std::size_t axis = 0; axis < field.axes.size(); ++axis) {
      if (field.axes[axis].role != Role::space) continue;
      if (field.axes[axis].letter == letter) {
        found.steps = field.axes[axis].steps;
        found.place = found.space_shape.size();
      }
      found.space_shape.push_back(field.array.shape[axis]);
    }
    if (found.steps.count > 0) return found;
  }
  return std::nullopt;
}

/// The values along the axis, from a list, MATLAB's row or column, or a mesh grid. Empty unless they rise or fall.
std::vector<double> line_of(const Array& array, const StoredAxis& axis) {
  if (!array.defect.empty() || array.shape.empty()) return {};
  const auto longest = std::ranges::max_element(array.shape);
  const bool is_list = *longest == axis.length() && product(array.shape) == axis.length();
  if (!is_list && array.shape != axis.space_shape) return {};
  Hyperslab slab(array.shape.size(), {.count = 1});
  slab[is_list ? longest - array.shape.begin() : axis.place] = axis.steps;

  std::vector<double> line(axis.steps.count);
  ArrayReader(/*masks=*/true, /*cache_bytes=*/1 << 20).read(array, slab, line.data());
  const auto is_ordered = [&](auto wrong) { return std::ranges::adjacent_find(line, wrong) == line.end(); };
  const bool is_sound = std::ranges::all_of(line, [](double value) { return std::isfinite(value); }) &&
                        (is_ordered(std::greater_equal()) || is_ordered(std::less_equal()));
  return is_sound ? line : std::vector<double>();
}

/// Dedalus keeps x as /scales/x/1.0.
bool is_named_for(const Array& array, char letter) {
  return letter_for(array.name()) == letter || array.group() == std::string("/scales/") + letter;
}

/// The field's own group comes first, then those round it, then all others.
std::vector<Array> nearest_first(const Array& field) {
  std::vector<Array> arrays = list_file(field.file).arrays;
  std::ranges::stable_sort(arrays, std::greater(), [&](const Array& array) {
    return field.path.starts_with(array.group() + "/") ? std::ssize(array.group()) : -1;
  });
  return arrays;
}

/// The names stand for x, y and z, or for as many of those as the samples have.
std::string name_for(char letter, const Block& block, const std::vector<std::string>& names) {
  std::string letters = "xyz";
  if (names.size() != 3) std::erase_if(letters, [&](char one) { return block.letters.find(one) == std::string::npos; });
  require(names.size() == letters.size(), "{} needs a data set for each of {}, not {}.", "coords"_option,
          fmt::join(letters, ", "), fmt::join(names, ", "));
  return names[letters.find(letter)];
}

}  // namespace

Coordinates find_coordinates(const Block& block, const std::vector<std::string>& names) {
  const Array& field = block.fields.front().array;
  if (field.in_memory) return {};
  const std::vector<Array> arrays = nearest_first(field);
  Coordinates coordinates;
  for (int letter = static_cast<int>(block.letters.size()), space = 3; letter-- > 0;) {
    if (role_of(block.letters[letter]) != Role::space) continue;
    std::vector<double>& line = coordinates[--space];
    const std::optional<StoredAxis> axis = stored_axis(block, letter);
    if (!axis) continue;
    const std::string name = names.empty() ? "" : name_for(axis->letter, block, names);
    for (const Array& array : arrays) {
      const bool is_meant =
          name.empty() ? is_named_for(array, axis->letter) : array.path == name || array.path.ends_with("/" + name);
      if (is_meant && line.empty()) line = line_of(array, *axis);
    }
    require(name.empty() || !line.empty(),
            "{}: {} has no data set '{}' with {} values that rise or fall along the axis {}.", "coords"_option,
            field.file, name, axis->length(), axis->letter);
  }
  return coordinates;
}

}  // namespace whorl::io::detail
