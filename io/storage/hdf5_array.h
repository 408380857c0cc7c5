// What the reader of HDF5 arrays knows of their chunks. The caller must hold `hdf5::lock()`.
#pragma once

#include <whorl/io/layouts/hdf5_access.h>
#include <whorl/io/support/hyperslab.h>

namespace whorl::io::detail {

/// Whether every chunk of a chunked data set has been written.
bool has_all_chunks(hid_t data_set, const Indices& shape, const Indices& chunk);

}  // namespace whorl::io::detail
