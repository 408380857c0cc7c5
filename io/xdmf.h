#pragma once

#include <whorl/core/shape.h>

#include <filesystem>
#include <string>
#include <vector>

namespace whorl::io {

/// The XDMF with which ParaView and VisIt open the /fields of a file beside it: a time step for each sample and a
/// scalar for each channel, on a grid of unit spacing.
std::string describe_in_xdmf(const std::filesystem::path& file, const Shape& shape, int dimensions,
                             const std::vector<std::string>& channels);

}  // namespace whorl::io
