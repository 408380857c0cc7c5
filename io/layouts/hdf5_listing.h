#pragma once

#include <hdf5.h>
#include <whorl/io/layouts/catalog.h>

#include <map>

namespace whorl::io::detail {

/// Sets the shape, the type, the chunk and the filters, and a defect if they are past the limits.
void describe_storage(hid_t data_set, hid_t properties, Array& array);

/// All that the data set says of itself. False for one that holds no numbers.
bool describe_data_set(hid_t data_set, Array& array);

/// Sets what its attributes say: the axes, fill values and packing.
void read_attributes(hid_t data_set, hid_t properties, Array& array);

/// Works out what the file as a whole says of its arrays.
void apply_conventions(hid_t file, Listing& listing);

/// 't' for "time", 'x' for "lon", "x-coordinate" or "xt", and so on; 0 for a name that says nothing.
char letter_for(std::string name);

/// The data sets that are a single number with no axis, which a listing leaves out, by path.
std::map<std::string, double> read_scalars(const std::string& file);

}  // namespace whorl::io::detail
