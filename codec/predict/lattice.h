#pragma once

#include <whorl/core/shape.h>

#include <vector>

namespace whorl::codec {

/// One channel of a block, with a margin round it so that a cell's neighbours are at fixed distances in memory.
struct Lattice {
  static constexpr Index reach = 3;

  /// A neighbour that is coded before the cell: in its own channel, or in one of the two before.
  struct Tap {
    int channels_back;
    Extent step;
    Index distance;  ///< In memory.
  };

  explicit Lattice(const Extent& size);

  Index row(Index z, Index y) const { return ((z + margin[0]) * padded[1] + y + margin[1]) * padded[2] + margin[2]; }

  /// Those that a channel has, most telling first. With `within_slab`, none from another index of the slowest axis.
  std::vector<Tap> taps(Index channel, bool within_slab = false) const;

  /// Whether the row lies at the first index of the slowest axis, with nothing before it.
  bool is_in_first_slab(Index z, Index y) const { return size[0] > 1 ? z == 0 : size[1] > 1 && y == 0; }

  Extent size;
  Extent margin;
  Extent padded;
};

}  // namespace whorl::codec
