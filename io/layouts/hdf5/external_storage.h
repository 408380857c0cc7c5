// Data sets whose values lie in raw files beside the HDF5 file. The HDF5 library would look for those in the working
// folder, and read zeros past their ends.
#pragma once

#include <whorl/io/layouts/catalog.h>
#include <whorl/io/layouts/hdf5/access.h>

namespace whorl::io::detail {

struct ExternalStorage {
  std::vector<Records> records;  ///< Empty if the data set has no external storage.
  std::string folder;            ///< Where the files with relative names were found.
  std::string defect;            ///< Set if a file is missing or too short.

  static ExternalStorage of(hid_t data_set, hid_t properties);
};

/// Opens an object so that the library finds its external storage, if it has any.
hdf5::Handle open_with_storage(hid_t location, const std::string& path);

}  // namespace whorl::io::detail
