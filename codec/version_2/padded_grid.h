// The memory layout and the stencil of the codec's linear predictor.
#pragma once

#include <whorl/core/shape.h>

#include <vector>

namespace whorl::codec::version_2 {

/// One channel of a block, padded on all sides so that a cell's neighbours are at fixed offsets in memory.
struct PaddedGrid {
  static constexpr Index reach = 3;  ///< The stencil's radius, in cells.

  /// A neighbour that is coded before the cell: in its own channel, or in one of the two before.
  struct Tap {
    int channels_back;
    Extent step;
    Index distance;  ///< The same offset as `step`, in values of the padded array.
  };

  explicit PaddedGrid(const Extent& size);

  /// Returns the offset of a row's first cell in the padded array.
  Index row(Index z, Index y) const { return ((z + margin[0]) * padded[1] + y + margin[1]) * padded[2] + margin[2]; }

  /// Returns a channel's taps, nearest first. `within_slice` leaves out those at earlier indices of the slowest axis.
  std::vector<Tap> taps(Index channel, bool within_slice = false) const;

  /// Whether the row lies at the first index of the slowest axis, with nothing before it.
  bool is_in_first_slice(Index z, Index y) const { return size[0] > 1 ? z == 0 : size[1] > 1 && y == 0; }

  Extent size;
  Extent margin;
  Extent padded;
};

}  // namespace whorl::codec::version_2
