#pragma once

#include <whorl/io/axes.h>
#include <whorl/io/catalog.h>
#include <whorl/io/hdf5_access.h>

#include <list>
#include <utility>
#include <vector>

namespace whorl::io::detail {

/// Reads hyperslabs from any thread, keeping the most recently used data sets open.
class ArrayReader {
 public:
  /// The values come in stored order. The array must stay at its address while this reader lives.
  void read(const Array& array, const std::vector<Axis>& slab, float* values);
  void read(const Array& array, const std::vector<Axis>& slab, double* values);

 private:
  void read_as(hid_t type, const Array& array, const std::vector<Axis>& slab, void* values);
  hid_t open(const Array& array);

  std::list<std::pair<const Array*, hdf5::Handle>> open_;  // latest first; guarded by the HDF5 lock
};

}  // namespace whorl::io::detail
