// Checks that arrays from several files belong together, by what those files say of their times and grids.
#pragma once

#include <whorl/io/select/block.h>

namespace whorl::io::detail {

/// Throws an InputError unless two fields of one sample have the same times and positions, or are staggered by at most
/// half a step and one cell. Each is given as a block of its own, with its own file's times and coordinates.
void require_same_times_and_places(const Block& a, const Block& b);

/// Throws an InputError if a coordinate rises in one block and falls in another.
void require_same_directions(std::span<const Block> blocks);

/// Returns a sentence if the files state different units for one field, and otherwise "".
std::string describe_other_units(std::span<const Block> blocks);

}  // namespace whorl::io::detail
