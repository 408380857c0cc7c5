#pragma once

#include <whorl/io/select/dataset.h>

#include <filesystem>
#include <string>
#include <vector>

namespace whorl::io {

/// The XDMF with which ParaView and VisIt open the /fields of a file beside it: a time step for each sample and a
/// scalar for each channel, at its coordinates or else the cells' numbers.
std::string describe_in_xdmf(const std::filesystem::path& file, const Shape& shape, const std::string& letters,
                             const Coordinates& coordinates, const std::vector<std::string>& channels,
                             Index first_sample, Index step = 1);

}  // namespace whorl::io
