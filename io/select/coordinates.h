// Finding the data sets that say where a block's cells lie.
#pragma once

#include <whorl/io/select/block.h>

namespace whorl::io::detail {

/// Looks in the file of the block's first field. `names` is `Selection::coordinates`; any that it lists must exist.
Coordinates find_coordinates(const Block& block, const std::vector<std::string>& names);

}  // namespace whorl::io::detail
