#include <fmt/ranges.h>
#include <whorl/core/check.h>
#include <whorl/io/layouts/formats/classic_netcdf.h>
#include <whorl/io/layouts/formats/zarr.h>
#include <whorl/io/layouts/hdf5/access.h>
#include <whorl/io/loading/neighbours.h>

#include <algorithm>
#include <set>

namespace whorl::io::detail {
namespace {

/// Returns a function that gives an attribute of the object at a path.
std::function<Attribute(const std::string&)> attributes_named(const std::string& name, const Array& field) {
  if (field.format == FileFormat::hdf5) {
    return [&](const std::string& path) {
      const hdf5::Reading reading(field.file);
      const hdf5::Handle file = hdf5::open_file(field.file);
      const hdf5::Handle object(H5Oopen(*file, path.c_str(), H5P_DEFAULT));
      return object.valid() ? hdf5::attribute(*object, name) : Attribute();
    };
  }
  DataModel model = field.format == FileFormat::zarr ? read_zarr(field.file) : read_classic_netcdf(field.file);
  for (Variable& variable : model.variables) model.groups[variable.array.path] = std::move(variable.attributes);
  return [&name, objects = std::move(model.groups)](const std::string& path) {
    if (!objects.contains(path)) return Attribute();
    const auto found = std::ranges::find(objects.at(path), name, &NamedAttributes::value_type::first);
    return found != objects.at(path).end() ? found->second : Attribute();
  };
}

}  // namespace

Neighbours::Neighbours(const Array& field, OptionName option) : path_(field.file), option_(option) {
  Listing listing = field.format != FileFormat::raw ? list_file(field.file) : Listing{.is_one_array = true};
  require(!listing.is_one_array, "{} has no room for {}. They must lie in the same HDF5 file as their fields.",
          field.file, option);
  for (Array& array : listing.arrays) arrays_[array.path] = std::move(array);
  for (Array& array : listing.scalars) arrays_[array.path] = std::move(array);
  for (const auto& [path, array] : arrays_) by_name_.emplace(array.name(), &array);
}

const Array* Neighbours::find(const Array& field, const std::string& name) const {
  for (std::string group = field.path; !group.empty();) {
    group.erase(group.rfind('/'));
    const auto found = arrays_.find(name.starts_with('/') ? name : fmt::format("{}/{}", group, name));
    if (found != arrays_.end()) return &found->second;
  }
  if (by_name_.count(name) == 1) return by_name_.find(name)->second;
  if (field.series.empty() || !field.name().starts_with(field.series)) return nullptr;
  const auto found =
      arrays_.find(fmt::format("{}/{}{}", field.group(), name, field.name().substr(field.series.size())));
  return found != arrays_.end() ? &found->second : nullptr;
}

const Array& Neighbours::nearest(const Array& field, const std::string& name, std::string_view kinds) const {
  if (const Array* found = find(field, name)) return *found;
  std::set<std::string> names;
  for (const auto& [known, array] : by_name_) {
    if (names.size() < 12) names.insert(known);
  }
  fail<InputError>("There is no {} {} beside {}. Among the file's data sets are: {}. Check {}{}.", kinds, name,
                   field.title(), fmt::join(names, ", "), option_,
                   kinds == "data set" ? ", which cannot name an attribute" : "");
}

Index Neighbours::sharers(const Array& field, const std::string& name) const {
  const auto [first, end] = by_name_.equal_range(field.name());
  return std::count_if(first, end, [&](const auto& named) {
    return !named.second->soft_link && named.second->shape.size() == field.shape.size() &&
           find(*named.second, name) == find(field, name);
  });
}

std::pair<Attribute, std::string> nearest_attribute(const Array& field, const std::string& name) {
  const auto attribute_at = attributes_named(name, field);
  for (std::string path = field.path;; path.erase(path.rfind('/'))) {
    Attribute found = attribute_at(path.empty() ? "/" : path);
    if (!found.is_empty() || path.empty()) return {std::move(found), path};
  }
}

}  // namespace whorl::io::detail
