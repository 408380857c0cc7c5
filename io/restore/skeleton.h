// Makes a file's skeleton: a copy of the file in which the fields' data sets exist, but hold no values.
#pragma once

#include <whorl/io/restore/source_files.h>

namespace whorl::io::detail {

struct Skeleton {
  std::string bytes;
  std::vector<Remark> remarks;  ///< On the arrays beside the fields.
};

/// Returns the skeleton's bytes. An HDF5 file's skeleton starts with its user block.
Skeleton skeleton_of(const Source& source);

}  // namespace whorl::io::detail
