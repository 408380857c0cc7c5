// Joins blocks into series in time, as a solver's successive files and restarts are.
#pragma once

#include <whorl/io/select/block.h>

namespace whorl::io::detail {

/// Orders the blocks by their times, takes out the steps that a restart wrote again, and sets `Block::continues`.
/// Blocks without times are joined by their names. Adds a sentence to `notes` for each thing that the user may not
/// expect.
void join_series(std::vector<Block>& blocks, const Selection& selection, std::vector<std::string>& notes);

/// Sets `Block::continues` where the numbers in the names of files or groups go on evenly.
void link_by_names(std::span<Block> blocks, const std::string& files);

/// Returns the runs of blocks of which each continues the one before.
std::vector<Range> series_in(std::span<const Block> blocks);

/// Applies a range of `Selection::slice` to the time steps of each whole series, and drops the blocks that it misses.
void slice_series(std::vector<Block>& blocks, const std::string& range, const Selection& selection);

}  // namespace whorl::io::detail
