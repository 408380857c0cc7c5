// What a file as a whole says of its arrays. Each rule only names axes, marks what is no field, or groups a numbered
// series; all the rest is common.
#include <whorl/io/layouts/axes.h>
#include <whorl/io/layouts/flexi.h>
#include <whorl/io/layouts/format_version.h>
#include <whorl/io/layouts/hdf5_access.h>
#include <whorl/io/layouts/hdf5_listing.h>

#include <algorithm>
#include <map>
#include <ranges>
#include <set>

namespace whorl::io::detail {
namespace {

using hdf5::Handle;
using Arrays = std::vector<Array>;

Index rank_of(const Array& array) { return std::ssize(array.shape); }
std::string space(Index dimensions) { return std::string("xyz").substr(0, dimensions); }

Index count_paths(const Arrays& arrays, const std::set<std::string>& paths) {
  return std::ranges::count_if(arrays, [&](const Array& array) { return paths.contains(array.path); });
}

/// Where a rule gives no letters, the array is no field.
void name_axes(Arrays& arrays, const std::function<std::string(const Array&)>& letters_of) {
  for (Array& array : arrays) {
    if (array.shape.empty()) continue;
    const std::string letters = letters_of(array);
    array.ancillary = letters.empty();
    if (letters.size() == array.shape.size()) array.axes = letters;
  }
}

void whorl_output(hid_t file, Arrays& arrays) {
  const std::optional<std::string> channels = hdf5::text_attribute(file, "channels");
  for (Array& array : arrays) {
    array.ancillary |= !describes_itself(array);  // coordinates, or a model
    if (!channels || array.path != "/fields" || rank_of(array) < 2) continue;
    array.components = split(*channels, ',');
    if (std::ssize(array.components) != array.shape[1]) array.components.clear();
  }
}

/// /t0_fields/density, /t1_fields/velocity, ..., with the tensor's order in the group's name.
void the_well(hid_t file, Index dimensions, Arrays& arrays) {
  name_axes(arrays, [&](const Array& array) -> std::string {
    const std::string group = array.group();
    if (group != "/t0_fields" && group != "/t1_fields" && group != "/t2_fields") return {};
    const Handle data_set(H5Dopen2(file, array.path.c_str(), H5P_DEFAULT));
    const auto varies = [&](const char* attribute, std::size_t i) {
      const std::vector<double> flags = hdf5::numbers_attribute(*data_set, attribute);
      return i >= flags.size() || flags[i] != 0;
    };
    const std::string samples =
        std::string(varies("sample_varying", 0) ? "n" : "") + (varies("time_varying", 0) ? "t" : "");
    const Index order = group[2] - '0';
    const bool is_flattened = order == 2 && array.shape.back() == dimensions * dimensions && dimensions > 1;
    const std::string components(is_flattened ? 1 : order, 'c');
    // An axis along which it does not vary has the length 1, or is left out.
    std::string varying;
    for (Index axis = 0; axis < dimensions; ++axis)
      varying += varies("dim_varying", axis) ? space(3).substr(axis, 1) : "";
    const bool has_all = std::ssize(samples + components) + dimensions == rank_of(array);
    return samples + (has_all ? space(dimensions) : varying) + components;
  });
}

/// PDEBench, beside /x-coordinate, /y-coordinate, ... A plane may have a third one of length 1.
void pdebench(Arrays& arrays) {
  constexpr Index most_components = 9;
  const auto is_coordinate = [](const Array& array) { return array.path.ends_with("-coordinate"); };
  const Index dimensions = std::ranges::count_if(arrays, [&](const Array& array) {
    return is_coordinate(array) && letter_for(array.name()) >= 'x' && rank_of(array) == 1 && array.shape[0] > 1;
  });
  name_axes(arrays, [&](const Array& array) -> std::string {
    if (is_coordinate(array)) return {};
    const Index others = rank_of(array) - dimensions;
    return (others == 1 ? "n" : "nt") + space(std::min<Index>(dimensions, 3)) +
           (others == 3 && array.shape.back() <= most_components ? "c" : "");
  });
}

bool is_incompressible_pdebench(const Arrays& arrays) {
  const auto velocity = std::ranges::find(arrays, "/velocity", &Array::path);
  return velocity != arrays.end() && rank_of(*velocity) == 5 && velocity->shape.back() == 2 &&
         count_paths(arrays, {"/t", "/particles", "/force"}) >= 2;
}

void incompressible_pdebench(Arrays& arrays) {
  name_axes(arrays, [](const Array& array) -> std::string {
    if (array.path == "/t") return {};
    if (rank_of(array) == 5) return "ntxyc";
    return array.path == "/force" ? "nxyc" : "ntxy";
  });
}

/// A cutout: /Velocity_0001, /Velocity_0002, ... beside /xcoor, /ycoor and /zcoor.
void jhtdb(Arrays& arrays) {
  name_axes(arrays, [](const Array& array) {
    return array.path.ends_with("coor") ? "" : std::string("zyxc").substr(0, std::max<Index>(rank_of(array), 3));
  });
  for (Array& array : arrays) array.series = array.name().substr(0, array.name().find_last_not_of("0123456789_") + 1);
}

/// /tasks/u of (t, components..., space...), beside /scales.
void dedalus(hid_t file, Arrays& arrays) {
  // A vector has up to three components, so all axes from the first longer one on are space. Where the grid is as short
  // as that, the labels or the scales tell.
  constexpr Index most_components = 3;
  Index dimensions = 0;
  std::set<char> scales;
  for (const Array& array : arrays) {
    if (array.path.starts_with("/scales/") && letter_for(split(array.path, '/')[2]) >= 'x')
      scales.insert(letter_for(split(array.path, '/')[2]));
    if (array.group() != "/tasks" || array.shape.empty()) continue;
    const std::vector<std::string> labels =
        hdf5::texts_attribute(*Handle(H5Dopen2(file, array.path.c_str(), H5P_DEFAULT)), "DIMENSION_LABELS");
    for (Index axis = 1; axis < rank_of(array); ++axis) {
      const bool is_labelled = axis < std::ssize(labels) && !labels[axis].empty() && letter_for(labels[axis]) != 'c';
      if (is_labelled || array.shape[axis] > most_components) dimensions = std::max(dimensions, rank_of(array) - axis);
    }
  }
  dimensions = std::max(dimensions, std::ssize(scales));
  if (dimensions < 1 || dimensions > 3) return;
  name_axes(arrays, [&](const Array& array) -> std::string {
    if (array.group() != "/tasks" || rank_of(array) <= dimensions) return {};
    return std::string("t").append(rank_of(array) - 1 - dimensions, 'c') + space(dimensions);
  });
}

/// Any file: an axis is known if it has the length of a coordinate such as /x or /time, and all others are too.
void by_coordinates(Arrays& arrays) {
  std::map<char, Index> lengths;
  for (const Array& array : arrays) {
    const char letter = letter_for(array.name());
    if (rank_of(array) == 1 && letter != 0 && letter != 'c') lengths[letter] = array.shape[0];
  }
  for (Array& array : arrays) {
    if (rank_of(array) < 2 || describes_itself(array)) continue;
    // Space axes keep their stored order, so among them equal lengths do no harm. Others must be told apart.
    std::map<char, Index> unused = lengths;
    std::string letters;
    for (const Index size : array.shape) {
      const auto fits = [&](const auto& coordinate) { return coordinate.second == size; };
      const auto last_first = unused | std::views::reverse;
      const auto found = std::ranges::find_if(last_first, fits);
      if (found == last_first.end() || (found->first < 'x' && std::ranges::count_if(lengths, fits) > 1)) break;
      letters += found->first;
      unused.erase(found->first);
    }
    // A snapshot's one time need not be an axis.
    const bool uses_all = std::ranges::all_of(unused, [](const auto& coordinate) { return coordinate.second == 1; });
    if (letters.size() == array.shape.size() && uses_all) array.axes = letters;
  }
}

/// NetCDF's bounds and vertices of cells.
void mark_cell_bounds(Arrays& arrays) {
  for (Array& array : arrays) {
    for (const char* ending : {"_bnds", "_bounds", "_vertices"}) array.ancillary |= array.path.ends_with(ending);
  }
}

}  // namespace

void apply_conventions(hid_t file, Listing& listing) {
  Arrays& arrays = listing.arrays;
  const auto has_group = [&](const char* name) { return H5Lexists(file, name, H5P_DEFAULT) > 0; };
  const std::vector<double> spatial_dims = hdf5::numbers_attribute(file, "n_spatial_dims");
  const Index coordinates = count_paths(arrays, {"/x-coordinate", "/y-coordinate", "/z-coordinate"});

  if (H5Aexists(file, version_attribute) > 0) {
    whorl_output(file, arrays);
  } else if (spatial_dims.size() == 1 && spatial_dims[0] >= 1 && spatial_dims[0] <= 3) {
    the_well(file, static_cast<Index>(spatial_dims[0]), arrays);
  } else if (coordinates > 0) {
    pdebench(arrays);
  } else if (is_incompressible_pdebench(arrays)) {
    incompressible_pdebench(arrays);
  } else if (count_paths(arrays, {"/xcoor", "/ycoor", "/zcoor"}) == 3) {
    jhtdb(arrays);
  } else if (has_group("tasks") && has_group("scales")) {
    dedalus(file, arrays);
  } else if (count_paths(arrays, {"/DG_Solution"}) == 1) {
    add_flexi_fields(listing);
  } else {
    by_coordinates(arrays);
    mark_cell_bounds(arrays);
  }
  for (Array& array : arrays) {
    if (!describes_itself(array)) array.axes.clear();
  }
}

}  // namespace whorl::io::detail
