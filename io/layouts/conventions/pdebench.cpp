// The three layouts of PDEBench's files.
#include <whorl/io/layouts/conventions/conventions.h>
#include <whorl/io/layouts/names.h>

#include <algorithm>

namespace whorl::io::detail {
namespace {

/// Fields beside /x-coordinate, /y-coordinate, ... A plane may have a third one of length 1.
bool with_root_coordinates(const ListedFile& file) {
  if (file.count({"/x-coordinate", "/y-coordinate", "/z-coordinate"}) == 0) return false;
  constexpr Index most_components = 9;
  const auto is_coordinate = [](const Array& array) { return array.path.ends_with("-coordinate"); };
  const Index dimensions = std::ranges::count_if(file.listing.arrays, [&](const Array& array) {
    return is_coordinate(array) && letter_for(array.name()) >= 'x' && array.shape.size() == 1 && array.shape[0] > 1;
  });
  file.name_axes([&](const Array& array) -> std::string {
    if (is_coordinate(array)) return {};
    const Index others = std::ssize(array.shape) - dimensions;
    return (others == 1 ? "n" : "nt") + std::string("xyz").substr(0, dimensions) +
           (others == 3 && array.shape.back() <= most_components ? "c" : "");
  });
  return true;
}

bool incompressible(const ListedFile& file) {
  const Array* velocity = file.find("/velocity");
  if (velocity == nullptr || velocity->shape.size() != 5 || velocity->shape.back() != 2 ||
      file.count({"/t", "/particles", "/force"}) < 2)
    return false;
  file.name_axes([](const Array& array) -> std::string {
    if (array.path == "/t") return {};
    if (array.shape.size() == 5) return "ntxyc";
    return array.path == "/force" ? "nxyc" : "ntxy";
  });
  return true;
}

/// /0000/data of (t, x, y, c) beside /0000/grid/t, /0000/grid/x and /0000/grid/y, and so on for each trajectory.
bool with_a_group_for_each_trajectory(const ListedFile& file) {
  std::vector<Array>& arrays = file.listing.arrays;
  std::map<std::string, Index> lengths;
  for (const Array& array : arrays) {
    if (array.group().ends_with("/grid") && array.shape.size() == 1) lengths[array.path] = array.shape[0];
  }
  bool is_recognised = false;
  for (Array& array : arrays) {
    if (array.name() != "data" || array.shape.size() < 3 || array.shape.size() > 5) continue;
    const std::string letters = std::string("txyz").substr(0, array.shape.size() - 1);
    std::vector<Dimension> dimensions;
    for (const char letter : letters) {
      const auto line = lengths.find(array.group() + "/grid/" + letter);
      if (line == lengths.end() || line->second != array.shape[dimensions.size()]) break;
      dimensions.push_back({.scale = line->first});
    }
    if (dimensions.size() < letters.size()) continue;
    array.axes = letters + 'c';
    array.dimensions = std::move(dimensions);
    array.dimensions.emplace_back();
    is_recognised = true;
  }
  for (Array& array : arrays) array.ancillary |= is_recognised && lengths.contains(array.path);
  return is_recognised;
}

}  // namespace

bool apply_pdebench(const ListedFile& file) {
  return with_root_coordinates(file) || incompressible(file) || with_a_group_for_each_trajectory(file);
}

}  // namespace whorl::io::detail
