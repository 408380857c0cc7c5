// Finds the data sets and the attributes that go with a field, in that field's own file.
#pragma once

#include <whorl/core/option_name.h>
#include <whorl/io/layouts/attribute.h>

namespace whorl::io::detail {

class Neighbours {
 public:
  /// Lists the field's file. Errors name the `option` that asks for its data sets.
  Neighbours(const Array& field, OptionName option);
  // `by_name_` points into `arrays_`.
  Neighbours(const Neighbours&) = delete;
  Neighbours& operator=(const Neighbours&) = delete;

  const std::string& path() const { return path_; }

  /// Looks in the field's own group, then in the enclosing groups, and then for the file's only data set of this name.
  /// In a numbered series, the name also stands for the array that has the field's number.
  const Array* find(const Array& field, const std::string& name) const;
  /// Does the same, but throws an InputError in place of returning null. `kinds` says what else was looked for.
  const Array& nearest(const Array& field, const std::string& name, std::string_view kinds = "data set") const;

  /// Counts the file's fields that have this field's name and rank, and that find the same data set.
  Index sharers(const Array& field, const std::string& name) const;

 private:
  std::string path_;
  OptionName option_;
  std::map<std::string, Array> arrays_;
  std::multimap<std::string, const Array*> by_name_;
};

/// Returns the attribute of the field, or else of the nearest group that has one, and that object's path.
std::pair<Attribute, std::string> nearest_attribute(const Array& field, const std::string& name);

}  // namespace whorl::io::detail
