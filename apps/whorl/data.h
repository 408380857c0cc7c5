// Choosing and opening data, alike in every command.
#pragma once

#include <whorl/apps/whorl/flag.h>
#include <whorl/dist/group.h>
#include <whorl/io/dataset.h>

namespace whorl::app {

FlagGroup data_flags(io::Selection& selection);

/// If one rank cannot open it, all fail.
io::Dataset open(const io::Selection& selection, const dist::Group& group);

/// Reads each sample on one rank, and gives all ranks the same moments.
std::vector<io::Moments> measure_together(const io::Dataset& data, const dist::Group& group);

/// "300 samples of 60 x 114 with 2 channels (u, v)"
std::string describe(const io::Dataset& data);

bool has_one_extent(const io::Dataset& data);

}  // namespace whorl::app
