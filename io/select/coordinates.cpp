#include <fmt/ranges.h>
#include <whorl/core/check.h>
#include <whorl/io/layouts/names.h>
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
  Dimension dimension;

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
        if (!field.array.dimensions.empty()) found.dimension = field.array.dimensions[axis];
        if (field.array.file != block.array().file) found.dimension.scale.clear();
      }
      found.space_shape.push_back(field.array.shape[axis]);
    }
    if (found.steps.count > 0) return found;
  }
  return std::nullopt;
}

bool is_list_for(const Array& array, const StoredAxis& axis) {
  return array.is_list() && array.values() == static_cast<double>(axis.length());
}

/// Whether the array is a list, MATLAB's row or column, or a mesh grid, and lies along no other dimension.
bool fits_axis(const Array& array, const StoredAxis& axis) {
  if (!array.defect.empty() || array.shape.empty()) return false;
  const bool is_elsewhere = array.dimensions.size() == 1 && !array.dimensions[0].name.empty() &&
                            !axis.dimension.name.empty() && array.dimensions[0].name != axis.dimension.name;
  return (is_list_for(array, axis) && !is_elsewhere) || (array.shape.size() > 1 && array.shape == axis.space_shape);
}

/// Returns the positions along the axis, or none unless they rise or fall. A mesh grid must have the same ones on its
/// first, middle and last line, or it is curved.
std::vector<double> line_of(const Array& array, const StoredAxis& axis) {
  const bool is_list = is_list_for(array, axis);
  ArrayReader reader(/*masks=*/true, /*cache_bytes=*/1 << 20);
  const auto line_at = [&](Index halves) {
    Hyperslab slab;
    for (const Index size : array.shape) slab.push_back({.first = (size - 1) * halves / 2, .count = 1});
    slab[is_list ? std::ranges::max_element(array.shape) - array.shape.begin() : axis.place] = axis.steps;
    std::vector<double> values(axis.steps.count);
    reader.read(array, slab, values.data());
    return values;
  };
  std::vector<double> line = line_at(0);
  const auto is_ordered = [&](auto wrong) { return std::ranges::adjacent_find(line, wrong) == line.end(); };
  const auto is_near = [&](double a, double b) {
    return std::abs(a - b) <= 1e-5 * std::abs(line.back() - line.front());
  };
  const bool is_sound =
      std::ranges::all_of(line, [](double value) { return std::isfinite(value); }) &&
      (is_ordered(std::greater_equal()) || is_ordered(std::less_equal())) &&
      (is_list || (std::ranges::equal(line, line_at(1), is_near) && std::ranges::equal(line, line_at(2), is_near)));
  return is_sound ? line : std::vector<double>();
}

/// Calls `visit` with each space axis that some field has, and its place in an `Extent`.
void for_each_space_axis(const Block& block, const std::function<void(const StoredAxis&, int)>& visit) {
  for (int letter = static_cast<int>(block.letters.size()), space = 3; letter-- > 0;) {
    if (role_of(block.letters[letter]) != Role::space) continue;
    --space;
    if (const std::optional<StoredAxis> axis = stored_axis(block, letter)) visit(*axis, space);
  }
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

CoordinateFinder::CoordinateFinder(const Listing& file, const std::vector<std::string>& names) : names_(names) {
  if (file.is_one_array) return;
  for (const Array& array : file.arrays) {
    if (array.in_memory) continue;
    all_[array.path] = &array;
    // Dedalus 2 keeps x as /scales/x/1.0.
    const char letter =
        array.group().starts_with("/scales/") ? letter_for(array.group().substr(8)) : letter_for(array.name());
    if (letter < 'x') continue;
    named_[letter][array.path] = &array;
    in_group_[{letter, array.group()}].push_back(&array);
  }
  for (const std::string& name : names) {
    for (const auto& [path, array] : all_) {
      if (path == name || path.ends_with("/" + name)) given_[name][path] = array;
    }
  }
}

void CoordinateFinder::find(Block& block) {
  constexpr std::size_t most_tried = 4;
  for_each_space_axis(block, [&](const StoredAxis& axis, int space) {
    std::vector<std::shared_ptr<const Array>>& found = block.coordinates[space];
    const auto add = [&](const Array* array) {
      std::shared_ptr<const Array>& copy = copies_[array];
      if (!copy) copy = std::make_shared<const Array>(*array);
      if (found.size() < most_tried && std::ranges::count(found, copy) == 0) found.push_back(copy);
    };
    if (const auto scale = all_.find(axis.dimension.scale);
        names_.empty() && scale != all_.end() && is_list_for(*scale->second, axis)) {
      add(scale->second);
      return;
    }
    // The nearest group that has any decides. Its own members come before those of the groups in it.
    const ByPath& meant = names_.empty() ? named_[axis.letter] : given_[name_for(axis.letter, block, names_)];
    for (std::string group = block.array().path; found.empty() && !group.empty();) {
      group.resize(group.rfind('/'));
      std::vector<const Array*> nearby;
      if (const auto own = in_group_.find({axis.letter, group}); names_.empty() && own != in_group_.end())
        nearby = own->second;
      for (auto inner = meant.lower_bound(group + "/");
           inner != meant.end() && inner->first.starts_with(group + "/") && nearby.size() < 64; ++inner)
        nearby.push_back(inner->second);
      std::ranges::stable_partition(nearby, [&](const Array* array) { return array->group() == group; });
      for (const Array* array : nearby) {
        if (fits_axis(*array, axis)) add(array);
      }
    }
  });
}

Coordinates read_coordinates(const Block& block, const std::vector<std::string>& names) {
  Coordinates coordinates;
  if (block.array().in_memory) return coordinates;
  for_each_space_axis(block, [&](const StoredAxis& axis, int space) {
    std::vector<double>& line = coordinates[space];
    for (const std::shared_ptr<const Array>& array : block.coordinates[space]) {
      require(array->defect.empty(), "Cannot read {}: {}.", array->title(), array->defect);
      if (line.empty()) line = line_of(*array, axis);
    }
    if (names.empty() || !line.empty()) return;
    fail<InputError>(
        "{}: {} has no data set '{}' with {} values that rise or fall along the axis {}. A curved mesh, whose lines "
        "differ, has none.",
        "coords"_option, block.array().file, name_for(axis.letter, block, names), axis.length(), axis.letter);
  });
  return coordinates;
}

}  // namespace whorl::io::detail
