// Reads a mesh of HOPR or PyHOPE that is one Cartesian block, which may be stretched along each axis.
#pragma once

#include <whorl/core/shape.h>

#include <array>
#include <string>
#include <vector>

namespace whorl::io::detail {

struct FlexiMesh {
  Extent grid{};                ///< The number of elements along z, y and x.
  std::vector<Index> elements;  ///< The index of the element at each position in `grid`.
  /// Along z, y and x, the positions of the evenly spaced nodes of each element in turn. Empty if the file has none.
  std::array<std::vector<double>, 3> nodes;

  /// Throws an InputError, which gives only the cause, unless the file is such a mesh of `count` elements.
  static FlexiMesh read(const std::string& file, Index count);

  /// Returns the positions of the centres of `cells` equal parts of each element along an axis.
  std::vector<double> centres(int axis, Index cells) const;
};

/// Returns the matrix that takes values at nodes in [-1, 1] to those at the centres of `cells` equal parts, row by row.
std::vector<double> interpolation_to_centres(const std::vector<double>& nodes, Index cells);

}  // namespace whorl::io::detail
