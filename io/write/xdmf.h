// Describes a file of fields in XDMF, for ParaView and VisIt.
#pragma once

#include <whorl/io/select/dataset.h>

#include <filesystem>
#include <string>
#include <vector>

namespace whorl::io {

/// Returns the XDMF for the data set /fields of `file`, to be saved in the same folder. Each sample is a time step and
/// each channel a scalar. Axes without coordinates use the cells' indices.
std::string describe_in_xdmf(const std::filesystem::path& file, const Shape& shape, const std::string& letters,
                             const Coordinates& coordinates, const std::vector<std::string>& channels,
                             Index first_sample, Index step = 1);

}  // namespace whorl::io
