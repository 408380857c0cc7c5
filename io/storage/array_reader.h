// Reads hyperslabs of any array, whatever its storage.
#pragma once

#include <whorl/io/storage/chunk_cache.h>
#include <whorl/io/storage/values.h>

namespace whorl::io::detail {

/// Reads hyperslabs from any thread, keeping the most recently used arrays open.
class ArrayReader {
 public:
  ArrayReader(bool masks, Index cache_bytes) : masks_(masks), cache_(cache_bytes) {}

  /// Reads physical values. A missing value throws an InputError, or becomes NaN if this reader masks.
  void read(const Array& array, const Hyperslab& slab, const Values& values);

  bool masks() const { return masks_; }

  /// Throws the error for an invalid value: "... holds NaN at index ...".
  [[noreturn]] static void fail_at(const Array& array, const Indices& index, const std::string& what);

  // For implementations of OpenArray:

  /// Reads the stored values, without applying fill values, scale or offset.
  void read_stored(const Array& array, const Hyperslab& slab, const Values& values) { open(array)->read(slab, values); }
  /// Sets a `part` of the hyperslab that has no values to NaN if this reader masks, and otherwise throws an InputError.
  void leave_gap(const Array& array, const Hyperslab& slab, const Hyperslab& part, const Values& values,
                 const std::string& cause) const;
  ChunkCache& cache() { return cache_; }

 private:
  std::shared_ptr<const OpenArray> open(const Array& array);
  std::unique_ptr<OpenArray> open_afresh(const Array& listed);

  bool masks_;
  ChunkCache cache_;
  std::mutex mutex_;
  std::list<std::pair<std::string, std::shared_ptr<const OpenArray>>> open_;  // by title, latest first
};

/// Each opens one kind of Storage. `open_plain` serves both contiguous orders.
std::unique_ptr<OpenArray> open_plain(const Array& array, ArrayReader& reader);
std::unique_ptr<OpenArray> open_hdf5(const Array& array, ArrayReader& reader);
std::unique_ptr<OpenArray> open_flexi(const Array& array, ArrayReader& reader);

}  // namespace whorl::io::detail
