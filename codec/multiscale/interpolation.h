// The cubic interpolation of a grid's odd cells from its even cells, along one axis.
#pragma once

#include <whorl/codec/grid/grid.h>

namespace whorl::codec {

struct Interpolation {
  Interpolation(const Grid& even, int axis, const GridIndex& odd_size);

  Grid values;
  Grid curvature;  ///< What cubic interpolation adds to linear interpolation.
};

/// Adds to the even cells the least-squares change that lowers these errors of the interpolation.
void spread_to_even(const Grid& errors, int axis, Grid& even);

}  // namespace whorl::codec
