// Whether two samples are one state of a flow that was written twice, as after a restart.
#pragma once

#include <whorl/io/select/block.h>
#include <whorl/io/storage/array_reader.h>

namespace whorl::io::detail {

/// Compares pieces from the first cell to the last. The values may differ by a thousandth of their range, since a
/// restart may have rounded its state or summed in another order. A fluid at rest tells nothing, and gives false.
/// The samples are counted within their blocks, and the reader must mask.
bool are_same_state(ArrayReader& reader, const Block& a, Index in_a, const Block& b, Index in_b);

}  // namespace whorl::io::detail
