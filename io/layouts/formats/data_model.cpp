#include <whorl/io/layouts/conventions/conventions.h>
#include <whorl/io/layouts/formats/data_model.h>

#include <algorithm>

namespace whorl::io::detail {

void list_model(DataModel model, Listing& listing) {
  std::map<std::string, NamedAttributes> attributes = std::move(model.groups);
  const auto attribute = [&](const std::string& path, const std::string& name) {
    const NamedAttributes& all = attributes[path];
    const auto found = std::ranges::find(all, name, &NamedAttributes::value_type::first);
    return found != all.end() ? found->second : Attribute();
  };
  CfCoordinates coordinates;
  for (const auto& [path, own] : attributes) {
    coordinates.add_references(path == "/" ? path : path + "/", std::bind_front(attribute, path));
    add_time_attributes(path, std::bind_front(attribute, path), listing);
  }
  for (Variable& variable : model.variables) {
    if (variable.kind != Variable::Kind::numbers) continue;
    Array& array = variable.array;
    attributes[array.path] = std::move(variable.attributes);
    const FindAttribute find = std::bind_front(attribute, array.path);
    read_encoding(find, model.default_fill, array);
    add_telling_fill_value(variable.storage_fill, array);
    read_meaning(find, array);
    coordinates.add_references(array.path, find);
    add_time_attributes(array.path, find, listing);
    (array.shape.empty() && !array.lost ? listing.scalars : listing.arrays).push_back(std::move(array));
  }
  coordinates.apply(listing.arrays);
  apply_conventions({listing, attribute});
}

}  // namespace whorl::io::detail
