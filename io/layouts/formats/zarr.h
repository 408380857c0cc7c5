// Zarr stores of version 2 and 3 in a folder, with the dimensions and fill values that xarray gives them.
#pragma once

#include <whorl/io/layouts/formats/data_model.h>

namespace whorl::io::detail {

/// Whether a path is the folder of a Zarr group or array.
bool is_zarr(const std::string& path);

DataModel read_zarr(const std::string& store);
void list_zarr(Listing& listing);

/// Returns the folder that holds the metadata and the chunks of one of a store's arrays.
std::string zarr_folder_of(const Array& array);

}  // namespace whorl::io::detail
