// What an HDF5 file holds.
#pragma once

#include <whorl/core/shape.h>

#include <string>
#include <vector>

namespace whorl::io::detail {

/// An HDF5 data set of numbers.
struct Array {
  std::string file;
  std::string path;  ///< From the root: "/run1/u".
  std::vector<Index> shape;
  std::string axes;    ///< Its `axes` attribute, if it has one.
  std::string defect;  ///< Why it cannot be read, where that is known beforehand.
  bool wider_than_float = false;
  bool compressed = false;
  bool soft_link = false;
  bool lost = false;  ///< A link into a missing file, or a damaged object. It may have been a group.

  std::string name() const { return path.substr(path.rfind('/') + 1); }
  std::string group() const { return path.substr(0, path.rfind('/')); }
  /// "/run1/u in flow.h5"
  std::string title() const { return path + " in " + file; }
};

/// In natural order of their paths. A link that leads nowhere is listed too, with a defect.
std::vector<Array> list_arrays(const std::string& file);

/// "(300, 60, 114)"
std::string format_shape(const std::vector<Index>& shape);

}  // namespace whorl::io::detail
