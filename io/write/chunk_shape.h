// Chooses the chunks of a data set that is written a box at a time.
#pragma once

#include <whorl/io/support/hyperslab.h>

namespace whorl::io::detail {

/// Returns a chunk shape for an array that is written in boxes of the size `box`. HDF5 stores a chunk whole even at an
/// array's edge, and reads a chunk back to change a part of it. So the chunks fit the array with little to spare, and
/// where they can, they also fit the boxes.
Indices chunk_shape_for(const Indices& shape, const Indices& box, Index value_bytes);

}  // namespace whorl::io::detail
