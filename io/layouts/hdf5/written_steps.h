// Finds out how much of a data set has been written. The caller must hold `hdf5::lock()`.
#pragma once

#include <whorl/io/layouts/hdf5/access.h>
#include <whorl/io/support/hyperslab.h>

namespace whorl::io::detail {

/// Whether every chunk of a chunked data set has been written.
bool has_all_chunks(hid_t data_set, const Indices& shape, const Indices& chunk);

/// For a chunked data set to which a solver still appends, returns the length of its first axis without the last steps
/// for which the solver has only made room.
Index written_steps(hid_t data_set, hid_t properties);

}  // namespace whorl::io::detail
