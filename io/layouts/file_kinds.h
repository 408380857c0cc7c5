// Telling files apart by their contents, whatever their names.
#pragma once

#include <whorl/io/layouts/catalog.h>
#include <whorl/io/support/input_file.h>

namespace whorl::io::detail {

bool is_hdf5(const InputFile& file);
bool is_npy(const InputFile& file);

/// For a file that is neither HDF5 nor .npy, throws an InputError that names its format and says what to do.
[[noreturn]] void refuse_kind(const InputFile& file);

Array describe_npy(const InputFile& file);

/// Fills `listing.arrays` from the HDF5 file `listing.file`.
void list_hdf5(Listing& listing);

}  // namespace whorl::io::detail
