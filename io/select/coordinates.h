// Finding the data sets that say where a block's cells lie.
#pragma once

#include <whorl/io/select/block.h>

namespace whorl::io::detail {

/// In the file of the block's first field. `names` are those of `--coords`, and must be there.
Coordinates find_coordinates(const Block& block, const std::vector<std::string>& names);

}  // namespace whorl::io::detail
