// Sections 2.7, 4, 5 and 7 of the CF conventions.
#include <whorl/io/layouts/axes.h>
#include <whorl/io/layouts/conventions/cf.h>
#include <whorl/io/layouts/names.h>

#include <algorithm>
#include <filesystem>
#include <unordered_map>

namespace whorl::io::detail {
namespace {

char letter_by_standard_name(const std::string& name) {
  if (name == "time") return 't';
  if (name == "realization") return 'n';
  if (name.ends_with("longitude") || name.starts_with("projection_x_")) return 'x';
  if (name.ends_with("latitude") || name.starts_with("projection_y_")) return 'y';
  const bool is_formula =
      (name.starts_with("atmosphere_") || name.starts_with("ocean_")) && name.ends_with("_coordinate");
  return is_formula || name == "air_pressure" || letter_for(name) == 'z' ? 'z' : '\0';
}

char letter_by_units(const std::string& units) {
  if (units.find(" since ") != std::string::npos) return 't';
  if (units.starts_with("degree") && (units.ends_with("east") || units.ends_with('E'))) return 'x';
  if (units.starts_with("degree") && (units.ends_with("north") || units.ends_with('N'))) return 'y';
  return 0;
}

/// A pressure is a vertical position only in a variable that is known to be a coordinate.
char letter_of_coordinate(const Array& coordinate) {
  constexpr std::array<std::string_view, 8> pressures{"Pa",   "hPa",      "kPa",       "bar",
                                                      "mbar", "millibar", "millibars", "dbar"};
  return coordinate.letter == 0 && std::ranges::count(pressures, coordinate.units) > 0 ? 'z' : coordinate.letter;
}

/// Returns the names in a list such as "lat lon", "area: cell_area" or "crs: x y".
std::vector<std::string> names_in(const Attribute& attribute) {
  std::vector<std::string> names;
  for (const std::string& text : attribute.texts) {
    for (const std::string& name : split(text, ' ')) {
      if (!name.empty() && !name.ends_with(':')) names.push_back(name);
    }
  }
  return names;
}

class ArraysByPath {
 public:
  explicit ArraysByPath(std::vector<Array>& arrays) {
    for (Array& array : arrays) arrays_[array.path] = &array;
  }

  Array* at(const std::string& path) const {
    const auto found = arrays_.find(path);
    return found != arrays_.end() ? found->second : nullptr;
  }

  /// Looks for a name in the group of the object that uses it, and then in each group around that.
  Array* named(const std::string& name, std::string user) const {
    while (!user.empty()) {
      user.resize(user.rfind('/'));
      if (Array* found = at((std::filesystem::path(user + "/") / name).lexically_normal())) return found;
    }
    return nullptr;
  }

 private:
  std::unordered_map<std::string, Array*> arrays_;
};

bool lies_along(const Array& line, const Array& array, std::size_t axis) {
  return line.shape == std::vector{array.shape[axis]} && !line.dimensions.empty() &&
         line.dimensions.front().name == array.dimensions[axis].name;
}

/// Returns a dimension's scale, or else its coordinate variable, or else an auxiliary coordinate that names an axis.
Array* coordinate_along(const Array& array, std::size_t axis, const std::vector<Array*>& auxiliary,
                        const ArraysByPath& arrays) {
  const auto& [name, scale] = array.dimensions[axis];
  if (!scale.empty() || name.empty()) return arrays.at(scale);
  if (Array* own = arrays.named(name, array.path); own != nullptr && lies_along(*own, array, axis)) return own;
  const auto found = std::ranges::find_if(
      auxiliary, [&](const Array* line) { return lies_along(*line, array, axis) && letter_of_coordinate(*line) != 0; });
  return found != auxiliary.end() ? *found : nullptr;
}

}  // namespace

void read_meaning(const FindAttribute& find, Array& array) {
  array.letter = letter_for(array.name());
  array.units = find("units").text();
  if (!array.is_list()) return;
  array.calendar = find("calendar").text();
  for (const char letter : {letter_for(find("axis").text()), array.letter, letter_for(find("NAME").text()),
                            letter_by_standard_name(find("standard_name").text()), letter_by_units(array.units),
                            find("positive").is_empty() ? '\0' : 'z'}) {
    if (letter == 0) continue;
    array.letter = letter;
    return;
  }
}

void CfCoordinates::add_references(const std::string& path, const FindAttribute& find) {
  for (std::string& name : names_in(find("coordinates"))) coordinates_[path].push_back(std::move(name));
  for (const char* attribute : {"bounds", "climatology", "cell_measures", "grid_mapping", "ancillary_variables"}) {
    for (std::string& name : names_in(find(attribute))) others_[path].push_back(std::move(name));
  }
}

void CfCoordinates::apply(std::vector<Array>& arrays) const {
  const ArraysByPath by_path(arrays);
  std::map<std::string, std::vector<Array*>> auxiliary;
  for (const auto* references : {&coordinates_, &others_}) {
    for (const auto& [user, names] : *references) {
      for (const std::string& name : names) {
        Array* named = by_path.named(name, user);
        if (named == nullptr || named->path == user) continue;
        named->ancillary = true;
        if (references == &coordinates_) auxiliary[user].push_back(named);
      }
    }
  }
  for (Array& array : arrays) {
    array.axes.resize(array.shape.size(), '?');
    for (std::size_t axis = 0; axis < array.dimensions.size(); ++axis) {
      char& letter = array.axes[axis];
      if (Array* coordinate = coordinate_along(array, axis, auxiliary[array.path], by_path)) {
        coordinate->ancillary = true;
        array.dimensions[axis].scale = coordinate->path;
        if (letter == '?' && letter_of_coordinate(*coordinate) != 0) letter = letter_of_coordinate(*coordinate);
      }
      if (const char by_name = letter_for(array.dimensions[axis].name); letter == '?' && by_name != 0) letter = by_name;
    }
  }
}

}  // namespace whorl::io::detail
