// Virtual data sets. HDF5 reads a part whose source is missing as fill values and reports nothing, and it keeps every
// source open. So those that are made of plain boxes are put together here, from their sources' own readers.
#pragma once

#include <hdf5.h>
#include <whorl/io/storage/array_reader.h>

namespace whorl::io::detail {

struct Mapping {
  std::string source;  ///< The file, as the data set names it.
  std::string found;   ///< Where that is; empty if nowhere, or if it is a pattern for a numbered series.
  std::string path;
  bool is_pattern = false;
  bool joins_boxes = false;
  Slab target;  ///< This and `from` are those boxes, or empty for a whole array.
  Slab from;

  bool is_missing() const { return found.empty() && !is_pattern; }
};

/// None for a data set that is not virtual.
std::vector<Mapping> mappings_of(hid_t data_set, hid_t properties);

/// Null unless it is virtual and made of boxes. Refuses another kind that lacks a source.
std::unique_ptr<OpenArray> open_virtual(const Array& array, hid_t data_set, hid_t properties, ArrayReader& reader);

/// Throws now what reading the slab would, if a source under it is missing.
void require_sources(const Array& array, const Slab& slab, ArrayReader& reader);

}  // namespace whorl::io::detail
