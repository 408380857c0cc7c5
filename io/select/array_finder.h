// Finds the arrays of a file that an entry of `Selection::fields` means.
#pragma once

#include <whorl/io/layouts/catalog.h>

#include <unordered_map>

namespace whorl::io::detail {

class ArrayFinder {
 public:
  /// The listing must outlive the finder.
  explicit ArrayFinder(const Listing& listing);

  /// Returns the arrays that match, in the listing's order. A field matches an array's series, or the end of its path,
  /// whole names at a time. With a leading slash it must match all of the path.
  std::vector<const Array*> matches(const std::string& field) const;

  /// Leaves out soft links beside other matches. Throws an InputError if a match is defective, or may be in a lost
  /// group.
  std::vector<const Array*> readable_matches(const std::string& field) const;

 private:
  const Listing& listing_;
  std::unordered_map<std::string, std::vector<const Array*>> by_name_;  // and by series
  const Array* lost_ = nullptr;
};

}  // namespace whorl::io::detail
