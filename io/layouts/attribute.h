// An attribute of a variable or a group, whatever the file's format.
#pragma once

#include <whorl/io/layouts/catalog.h>

#include <functional>

namespace whorl::io::detail {

/// It holds numbers or texts. An attribute that is absent, or of another kind, holds neither.
struct Attribute {
  NumberType type;  ///< Of the numbers.
  std::vector<double> numbers;
  std::vector<std::uint64_t> integers;  ///< The numbers of an integer type, exactly. Negative ones are sign-extended.
  std::vector<std::string> texts;

  bool is_empty() const { return numbers.empty() && texts.empty(); }
  /// Returns an empty string unless the attribute is a single text.
  std::string text() const { return texts.size() == 1 ? texts.front() : ""; }
};

/// Returns one object's attribute of a name. Throws an InputError if it exists but cannot be read.
using FindAttribute = std::function<Attribute(const std::string&)>;

}  // namespace whorl::io::detail
