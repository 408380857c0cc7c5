#include <whorl/io/layouts/axes.h>
#include <whorl/io/layouts/conventions/conventions.h>
#include <whorl/io/layouts/format_version.h>
#include <whorl/io/layouts/names.h>

#include <algorithm>

namespace whorl::io::detail {
namespace {

bool apply_whorl_output(const ListedFile& file) {
  if (file.attribute("/", version_attribute).is_empty()) return false;
  const std::string channels = file.attribute("/", "channels").text();
  for (Array& array : file.listing.arrays) {
    array.ancillary |= !describes_itself(array);  // coordinates, or a model
    if (array.path == "/t") {
      array.units = file.attribute("/", time_units_attribute).text();
      array.calendar = file.attribute("/", calendar_attribute).text();
    }
    if (channels.empty() || array.path != "/fields" || array.shape.size() < 2) continue;
    array.components = split(channels, ',');
    if (std::ssize(array.components) != array.shape[1]) array.components.clear();
  }
  return true;
}

/// /t0_fields/density, /t1_fields/velocity, ..., with the tensor's order in the group's name.
bool apply_the_well(const ListedFile& file) {
  const std::vector<double> stated = file.attribute("/", "n_spatial_dims").numbers;
  if (stated.size() != 1 || (stated[0] != 1 && stated[0] != 2 && stated[0] != 3)) return false;
  const auto dimensions = static_cast<Index>(stated[0]);
  const std::string space("xyz", dimensions);
  file.name_axes([&](const Array& array) -> std::string {
    const std::string group = array.group();
    if (group != "/t0_fields" && group != "/t1_fields" && group != "/t2_fields") return {};
    const auto varies = [&](const char* attribute, std::size_t i) {
      const std::vector<double> flags = file.attribute(array.path, attribute).numbers;
      return i >= flags.size() || flags[i] != 0;
    };
    const std::string samples =
        std::string(varies("sample_varying", 0) ? "n" : "") + (varies("time_varying", 0) ? "t" : "");
    const Index order = group[2] - '0';
    const bool is_flattened = order == 2 && array.shape.back() == dimensions * dimensions && dimensions > 1;
    const std::string components(is_flattened ? 1 : order, 'c');
    // An axis along which it does not vary has the length 1, or is left out.
    std::string varying;
    for (Index axis = 0; axis < dimensions; ++axis) varying += varies("dim_varying", axis) ? space.substr(axis, 1) : "";
    const bool has_all = std::ssize(samples + components) + dimensions == std::ssize(array.shape);
    return samples + (has_all ? space : varying) + components;
  });
  return true;
}

/// A cutout: /Velocity_0001, /Velocity_0002, ... beside /xcoor, /ycoor and /zcoor.
bool apply_jhtdb(const ListedFile& file) {
  if (file.count({"/xcoor", "/ycoor", "/zcoor"}) < 3) return false;
  file.name_axes([](const Array& array) {
    return array.path.ends_with("coor") ? ""
                                        : std::string("zyxc").substr(0, std::max<std::size_t>(array.shape.size(), 3));
  });
  for (Array& array : file.listing.arrays)
    array.series = array.name().substr(0, array.name().find_last_not_of("0123456789_") + 1);
  return true;
}

constexpr std::array conventions{apply_whorl_output, apply_the_well, apply_pdebench,
                                 apply_jhtdb,        apply_dedalus,  apply_flexi};

}  // namespace

const Array* ListedFile::find(const std::string& path) const {
  const auto found = std::ranges::find(listing.arrays, path, &Array::path);
  return found != listing.arrays.end() ? &*found : nullptr;
}

Index ListedFile::count(std::initializer_list<const char*> paths) const {
  return std::ranges::count_if(paths, [&](const char* path) { return find(path) != nullptr; });
}

void ListedFile::name_axes(const std::function<std::string(const Array&)>& letters_of) const {
  for (Array& array : listing.arrays) {
    if (array.shape.empty() || !array.defect.empty()) continue;
    const std::string letters = letters_of(array);
    array.ancillary = letters.empty();
    if (letters.size() == array.shape.size()) array.axes = letters;
  }
}

void add_time_attributes(const std::string& path, const FindAttribute& find, Listing& listing) {
  for (const std::string_view name : time_names) {
    Attribute times = find(std::string(name));
    if (times.numbers.empty()) continue;
    listing.times[(path == "/" ? path : path + "/") + std::string(name)] =
        TimeList::of(std::move(times.numbers), times.type);
  }
}

void apply_conventions(const ListedFile& file) {
  if (std::ranges::none_of(conventions, [&](const auto apply) { return apply(file); }))
    apply_general_rules(file.listing.arrays);
  for (Array& array : file.listing.arrays) {
    if (!describes_itself(array)) array.axes.clear();
  }
}

}  // namespace whorl::io::detail
