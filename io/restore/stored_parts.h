// Finds out which values of a data set exist. The caller must hold `hdf5::lock()`.
#pragma once

#include <whorl/io/restore/hdf5_objects.h>

namespace whorl::io::detail {

/// Whether HDF5 would take minutes to list the data set's written chunks, which the functions below need.
bool is_too_sparse(hid_t data_set);

/// Returns the number of values in the data set's written chunks, or in all of it if it has no chunks.
double allocated_values(hid_t data_set);

/// Visits the selected values in pieces, apart from chunks that were never written. A piece counts its positions among
/// the selected indices. `chunk` is the chunk shape of the copy, to which the pieces of a full data set are aligned.
void for_each_stored_piece(hid_t data_set, const Hyperslab& selected, const Indices& chunk,
                           const std::function<void(const Hyperslab&)>& visit);

/// Whether every source of a virtual data set, and of those sources in turn, exists. HDF5 itself would give fill values
/// for a missing one. So too for the files of external storage.
bool has_all_sources(hid_t data_set);

}  // namespace whorl::io::detail
