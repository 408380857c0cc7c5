// Turns an HDF5 file's data sets and attributes into a Listing.
#pragma once

#include <hdf5.h>
#include <whorl/io/layouts/catalog.h>

namespace whorl::io::detail {

void list_hdf5(Listing& listing);

/// Describes how one data set stores its values, without listing its file or reading its attributes.
/// Throws an InputError if it is missing or defective. `nesting` counts the virtual data sets that led to it.
Array describe_data_set(const std::string& file, const std::string& path, int nesting = 0);

/// Sets the array's type, chunk and filters, and its shape unless it is virtual. Sets its defect if these exceed the
/// limits.
void describe_storage(hid_t data_set, hid_t properties, Array& array);

}  // namespace whorl::io::detail
