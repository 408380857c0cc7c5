// Reads hyperslabs of any array, whatever its storage.
#pragma once

#include <whorl/io/storage/chunk_cache.h>
#include <whorl/io/storage/values.h>
#include <whorl/io/support/input_watch.h>

namespace whorl::io::detail {

/// Reads hyperslabs from any thread, keeping the most recently used arrays open. Each read ends by checking that its
/// files have not changed, so no value of a changed file is ever returned, from the cache or otherwise.
class ArrayReader {
 public:
  ArrayReader(bool masks, Index cache_bytes) : masks_(masks), cache_(cache_bytes) {}

  /// Reads physical floats or doubles. A missing value throws an InputError, or becomes NaN if this reader masks.
  void read(const Array& array, const Hyperslab& slab, const Values& values);

  bool masks() const { return masks_; }

  /// Watches an array's files, which its first read does too.
  void watch(const Array& array);
  InputWatch& watch() { return watch_; }
  /// Throws InputChanged if any watched file has changed.
  void require_unchanged();
  /// Sets the test by which files that were only touched are told from changed ones. Without it, both are refused.
  void set_test_of_contents(std::function<bool(const InputWatch::Stamps&)> test) { is_harmless_ = std::move(test); }

  // For archives, and for implementations of OpenArray:

  /// Reads the stored values, without applying fill values, scale or offset.
  void read_stored(const Array& array, const Hyperslab& slab, const Values& values);
  /// Sets a `part` of the hyperslab that has no values to NaN if this reader masks, and otherwise throws an InputError.
  void leave_gap(const Array& array, const Hyperslab& slab, const Hyperslab& part, const Values& values,
                 const std::string& cause) const;
  ChunkCache& cache() { return cache_; }

 private:
  std::shared_ptr<const OpenArray> open(const Array& array);
  std::unique_ptr<OpenArray> open_afresh(const Array& listed);
  void require_unchanged(const Array& array, const OpenArray* opened) const;

  bool masks_;
  ChunkCache cache_;
  std::mutex mutex_;
  std::list<std::pair<std::string, std::shared_ptr<const OpenArray>>> open_;  // by title, latest first
  InputWatch watch_;
  std::function<bool(const InputWatch::Stamps&)> is_harmless_;
  std::shared_mutex reading_;  // is held exclusively while touched files are tested
  std::exception_ptr change_;  // a change that was confirmed, so that no other thread tests for it again
};

/// Returns all the physical values of an array such as a coordinate, with NaN for missing ones.
std::vector<double> read_small_array(const Array& array);

/// Each opens one kind of Storage. `open_plain` serves both contiguous orders.
std::unique_ptr<OpenArray> open_plain(const Array& array, ArrayReader& reader);
std::unique_ptr<OpenArray> open_hdf5(const Array& array, ArrayReader& reader);
std::unique_ptr<OpenArray> open_flexi(const Array& array, ArrayReader& reader);
std::unique_ptr<OpenArray> open_zarr(const Array& array, ArrayReader& reader);

}  // namespace whorl::io::detail
