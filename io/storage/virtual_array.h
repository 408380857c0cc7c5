// Virtual data sets. HDF5 reads a part whose source is missing as fill values and reports nothing, and it keeps every
// source open. So those that are made of plain boxes are put together here, from their sources' own readers.
#pragma once

#include <hdf5.h>
#include <whorl/io/storage/array_reader.h>

namespace whorl::io::detail {

/// Null unless it is virtual and made of boxes. Refuses another kind that lacks a source.
std::unique_ptr<OpenArray> open_virtual(const Array& array, hid_t data_set, hid_t properties, ArrayReader& reader);

/// Throws now what reading the slab would, if a source under it is missing.
void require_sources(const Array& array, const Slab& slab, ArrayReader& reader);

}  // namespace whorl::io::detail
