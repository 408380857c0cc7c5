// The skeleton of a file that is one array: a .npy file or a raw one.
#pragma once

#include <whorl/io/select/block.h>

namespace whorl::io::detail {

struct PlainSkeleton {
  /// Bytes that are no values, such as a header or Fortran's record markers.
  struct Filler {
    Index position = 0;  ///< The number of the array's bytes that come before them.
    std::string bytes;
  };

  bool is_fortran_order = false;
  bool is_big_endian = false;
  std::vector<Filler> fillers;  ///< In the file's order.

  /// Returns the stored form of the skeleton of a field's file.
  static std::string bytes_for(const Field& field);
  /// Returns nothing for the skeleton of an HDF5 file. Throws an InputError if the bytes are damaged.
  static std::optional<PlainSkeleton> from_bytes(std::string_view bytes);
};

}  // namespace whorl::io::detail
