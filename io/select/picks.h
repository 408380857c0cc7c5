// Reading a sample's cells in any order along each axis: round a periodic edge, mirrored or repeated.
#pragma once

#include <whorl/io/select/dataset.h>
#include <whorl/io/support/slab.h>

namespace whorl::io::detail {

/// For each axis, the sample's cell that each cell of the result takes.
using Picks = std::array<Indices, 3>;

/// For a box that may run over the sample's edges, and then goes on from the other side.
Picks wrapped_picks(const Box& box, const Extent& extent, const AxisSet& mirrored = {});

/// As `Dataset::read`. Each stretch of neighbouring cells is read once.
void read_picks(const Dataset& data, Index sample, const Picks& picks, const Normalization& normalization,
                float* values, Order order = Order::channels_last);

}  // namespace whorl::io::detail
