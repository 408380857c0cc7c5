// The steps that turn an HDF5 file's data sets and attributes into a Listing.
#pragma once

#include <hdf5.h>
#include <whorl/io/layouts/catalog.h>

#include <map>

namespace whorl::io::detail {

/// Sets the array's shape, type, chunk and filters. Sets its defect if these exceed the limits.
void describe_storage(hid_t data_set, hid_t properties, Array& array);

/// Fills in the array from the data set's own metadata. Returns false for a scalar or non-numeric data set.
bool describe_data_set(hid_t data_set, Array& array);

/// Sets the array's axes, fill values, scale and offset from the data set's attributes.
void read_attributes(hid_t data_set, hid_t properties, Array& array);

/// Recognises a known layout, such as The Well's or PDEBench's, and labels the listing's arrays accordingly.
void apply_conventions(hid_t file, Listing& listing);

/// Returns the axis letter that a name suggests: 't' for "time", 'x' for "lon" or "x-coordinate", and 0 if none.
char letter_for(std::string name);

/// Returns the values of the file's scalar data sets by path. A Listing leaves scalars out.
std::map<std::string, double> read_scalars(const std::string& file);

}  // namespace whorl::io::detail
