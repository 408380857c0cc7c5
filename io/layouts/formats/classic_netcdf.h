// Classic NetCDF: the formats CDF-1, CDF-2 and CDF-5.
#pragma once

#include <whorl/io/layouts/formats/data_model.h>

namespace whorl::io::detail {

bool is_classic_netcdf(const InputFile& file);

/// netCDF-C reads the dimensions, variables and attributes. The values are then plain arrays, which any thread can
/// read.
DataModel read_classic_netcdf(const std::string& file);

/// Returns the byte at which each variable's values begin, which netCDF-C does not tell.
/// Throws an InputError unless the header lies within the file and within the limits.
std::vector<Index> classic_variable_offsets(const InputFile& file);

}  // namespace whorl::io::detail
