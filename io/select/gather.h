// Gathers a sample's cells by a list of indices for each axis, as `numpy.ix_` does. That wraps, mirrors or pads a box.
#pragma once

#include <whorl/io/select/dataset.h>
#include <whorl/io/support/hyperslab.h>

namespace whorl::io::detail {

/// For each axis, the index in the sample of each cell of the result.
using CellIndices = std::array<Indices, 3>;

/// Returns the indices of a box that wraps round the sample's edges, reversed along the `mirrored` axes.
CellIndices wrapped_indices(const Box& box, const Extent& extent, const AxisSet& mirrored = {});

/// Does as `Dataset::read` for the indexed cells. Each run of consecutive cells is read once.
void gather_cells(const Dataset& data, Index sample, const CellIndices& indices, const Normalization& normalization,
                  float* values, Order order = Order::channels_last);

}  // namespace whorl::io::detail
