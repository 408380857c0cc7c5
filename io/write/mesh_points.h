// The list of a mesh's points, for viewers that cannot place a file's cells from its coordinates alone.
#pragma once

#include <whorl/io/select/dataset.h>

namespace whorl::io {

struct MeshPoints {
  static constexpr const char* data_set = "points";

  Extent size{};
  std::string letters;     ///< Of the space axes, in stored order.
  Coordinates positions;   ///< Along each axis of `size`.
  bool fits_float = true;  ///< Whether float32 keeps the distances between them.

  /// Returns nothing if a rectilinear mesh will do. XDMF's x is always its fastest axis, and VTK finds no cell in such
  /// a mesh if its positions fall. Axes without coordinates use the cells' indices.
  static std::optional<MeshPoints> if_needed(const Extent& size, const std::string& letters,
                                             const Coordinates& coordinates);

  /// Returns x, y and z of some of the points, which are numbered as the cells are.
  std::vector<double> at(Range points) const;
};

}  // namespace whorl::io
