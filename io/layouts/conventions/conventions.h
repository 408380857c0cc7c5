// What a file as a whole says of its arrays, by the conventions of the program or data set that it comes from.
#pragma once

#include <whorl/io/layouts/attribute.h>

#include <initializer_list>

namespace whorl::io::detail {

/// A listing that conventions may label.
struct ListedFile {
  Listing& listing;
  /// Returns an attribute of the object at a path. That of the root is "/".
  std::function<Attribute(const std::string& path, const std::string& name)> attribute;

  const Array* find(const std::string& path) const;
  Index count(std::initializer_list<const char*> paths) const;
  /// Gives each array the letters that a rule returns for it. Where the rule returns none, the array is no field.
  void name_axes(const std::function<std::string(const Array&)>& letters_of) const;
};

/// Adds to the listing those attributes of the object at `path` that are named as times are.
void add_time_attributes(const std::string& path, const FindAttribute& find, Listing& listing);

/// Applies the first convention that recognises the file, or else the rules for any file.
void apply_conventions(const ListedFile& file);

// Each convention returns false, and changes nothing, unless it recognises the file. It only names axes, marks what is
// no field, groups a numbered series or adds computed arrays. A new one needs an entry in the table of conventions.cpp.

bool apply_dedalus(const ListedFile& file);
bool apply_flexi(const ListedFile& file);
bool apply_pdebench(const ListedFile& file);

/// The rules for a file that no convention recognises.
void apply_general_rules(std::vector<Array>& arrays);

}  // namespace whorl::io::detail
