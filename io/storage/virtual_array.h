// Reads virtual data sets. HDF5 silently returns fill values for a missing source, and it keeps every source open. So
// a virtual data set with regular mappings is assembled here instead, from its sources' own readers.
#pragma once

#include <hdf5.h>
#include <whorl/io/storage/array_reader.h>

namespace whorl::io::detail {

/// Returns null unless the data set is virtual and regular. Throws if an irregular one lacks any of its values.
std::unique_ptr<OpenArray> open_virtual(const Array& array, hid_t data_set, hid_t properties, ArrayReader& reader);

/// Returns whether `open_virtual` made this array.
bool is_assembled(const OpenArray& array);

/// If a source of the hyperslab is missing, throws now the error that reading it would throw later.
void require_sources(const Array& array, const Hyperslab& slab, ArrayReader& reader);

}  // namespace whorl::io::detail
