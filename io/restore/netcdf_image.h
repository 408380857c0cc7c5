// Gives a source file in the form in which its skeleton is made: as HDF5. The caller must hold `hdf5::lock()`.
#pragma once

#include <whorl/io/restore/hdf5_objects.h>
#include <whorl/io/restore/source_files.h>

namespace whorl::io::detail {

struct SourceAsHdf5 {
  /// The source itself, or for a format that Whorl cannot write, a NetCDF-4 file in memory whose fields are unwritten.
  hdf5::Handle file;
  std::vector<Remark> remarks;  ///< On the variables that such a file lacks.

  static SourceAsHdf5 open(const Source& source);
};

/// Returns the HDF5 type of numbers, in little-endian order.
hdf5::Handle hdf5_type_of(const NumberType& type);

}  // namespace whorl::io::detail
