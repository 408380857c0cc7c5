// Works out from which sources the parts of an HDF5 virtual data set come. The caller must hold `hdf5::lock()`.
#pragma once

#include <hdf5.h>
#include <whorl/io/layouts/catalog.h>
#include <whorl/io/support/hyperslab.h>

#include <string>
#include <vector>

namespace whorl::io::detail {

/// Maps a hyperslab of a source data set to one of the virtual data set. Their axes longer than 1 correspond.
struct Mapping {
  std::string source;  ///< The source file, as the virtual data set names it.
  std::string found;   ///< The path at which that file exists. Empty if it is missing.
  std::string path;    ///< The data set within the source file.
  Hyperslab target;
  Hyperslab from;  ///< Empty means the whole source.

  bool is_missing() const { return found.empty(); }
};

struct VirtualLayout {
  /// An unlimited axis ends with the last step that all sources have.
  Indices shape;
  Completeness completeness = Completeness::whole;
  std::vector<Mapping> mappings;
  /// False if some selection is irregular or changes the shape. The mappings then only name the sources, and the HDF5
  /// library must read the values.
  bool is_regular = true;
  bool has_holes = false;  ///< Set only for a layout that is not regular.

  /// `properties` are the data set's creation properties. Opens the sources of unlimited mappings, and throws an
  /// InputError if one cannot be read. `nesting` counts the virtual data sets that led to this one.
  static VirtualLayout of(hid_t data_set, hid_t properties, int nesting = 0);
};

/// How many virtual data sets may lie one behind another.
constexpr int most_nesting = 8;

}  // namespace whorl::io::detail
