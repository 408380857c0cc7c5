// The mappings of an HDF5 virtual data set, which say from which sources its parts come.
#pragma once

#include <hdf5.h>
#include <whorl/io/support/hyperslab.h>

#include <string>
#include <vector>

namespace whorl::io::detail {

/// Maps a selection of a source data set to a selection of the virtual data set.
struct Mapping {
  std::string source;        ///< The source file, as the virtual data set names it.
  std::string found;         ///< The path at which that file exists. Empty if it is missing, or if `is_pattern`.
  std::string path;          ///< The data set within the source file.
  bool is_pattern = false;   ///< Whether `source` or `path` is a printf-style pattern for a numbered series.
  bool joins_boxes = false;  ///< Whether both selections are plain boxes. Only then are `target` and `from` both valid.
  Hyperslab target;          ///< The box in the virtual data set. Empty means the whole array.
  Hyperslab from;            ///< The box in the source. Empty means the whole array.

  bool is_missing() const { return found.empty() && !is_pattern; }
};

/// Returns a data set's mappings, or none if it is not virtual. `properties` are its creation properties.
std::vector<Mapping> mappings_of(hid_t data_set, hid_t properties);

/// Returns the files that exist for a mapping whose source is a pattern, or that hold a data set's external storage.
std::vector<std::string> files_of_pattern(hid_t data_set, const Mapping& mapping);
std::vector<std::string> external_files(hid_t data_set, hid_t properties);

}  // namespace whorl::io::detail
