// Short filters along one axis of a grid.
#pragma once

#include <whorl/codec/grid/grid.h>

namespace whorl::codec {

/// A weighted sum of successive cells along an axis. It starts `first` cells after the cell that it computes.
struct Stencil {
  Index first = 0;
  std::array<float, 4> weights{};  ///< Those past the last that is not 0 are not read.

  bool operator==(const Stencil&) const = default;
};

/// Gives the stencil of cell `i`, for a source of `length` cells.
using Filter = Stencil (*)(Index i, Index length);

/// Adds `factor` times the filtered source to the target. The grids have one layout, and one size on the other axes.
void add_filtered(const Grid& source, int axis, Filter filter, float factor, Grid& target);

/// Returns a mean of each cell, taken twice, and its neighbours along the `axes`, which must have a margin. The margin
/// of the result is not zero.
Grid blur(const Grid& grid, const GridAxes& axes);

}  // namespace whorl::codec
