// NetCDF's data model of groups, named dimensions, variables and attributes, in which classic NetCDF files and Zarr
// stores are described.
#pragma once

#include <whorl/io/layouts/attribute.h>
#include <whorl/io/layouts/conventions/cf.h>

namespace whorl::io::detail {

/// In the file's order.
using NamedAttributes = std::vector<std::pair<std::string, Attribute>>;

struct Variable {
  enum class Kind : std::uint8_t {
    numbers,
    characters,  ///< `array` describes them as bytes.
    texts,
    other,  ///< Of a type that Whorl cannot read, such as complex numbers.
  };

  Array array;  ///< Its path, shape, dimensions' names, type and storage.
  Kind kind = Kind::numbers;
  NamedAttributes attributes;
  Attribute storage_fill;  ///< What unwritten values read as, where that need not mark missing data.
  std::function<std::vector<std::string>()> read_texts;
};

struct DataModel {
  std::map<std::string, NamedAttributes> groups;  ///< By path. That of the root is "/".
  std::vector<Variable> variables;
  std::string unlimited;  ///< The name of the dimension along which records are appended.
  DefaultFill default_fill = DefaultFill::none;
};

/// Fills a listing with the model's variables of numbers, and applies the conventions.
void list_model(DataModel model, Listing& listing);

}  // namespace whorl::io::detail
