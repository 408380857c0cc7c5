// The limits on input data. Data that exceeds them is refused before anything is allocated for it.
#pragma once

#include <whorl/core/shape.h>

namespace whorl::io::limits {

constexpr Index axes = 32;
constexpr Index files = 1'000'000;
constexpr Index links_in_a_file = 1'000'000;
constexpr Index samples = 1'000'000'000;
constexpr Index channels = 65'536;
constexpr Index sample_bytes = Index{1} << 40;
constexpr Index chunk_bytes = Index{1} << 31;
constexpr Index npy_header_bytes = 65'535;
constexpr Index metadata_bytes = Index{1}
                                 << 26;  ///< Of a NetCDF attribute, a file of Zarr metadata or a shard's index.
constexpr Index fortran_records = Index{1} << 24;
constexpr Index times_in_a_list = Index{1} << 25;
constexpr double array_values = 0x1p50;  ///< So that no count of cells or bytes can overflow.

}  // namespace whorl::io::limits
