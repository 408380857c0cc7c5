// Writes an HDF5 file whose data sets have checksums, which HDF5 verifies in whatever program reads them.
#pragma once

#include <whorl/io/support/hyperslab.h>
#include <whorl/io/write/metadata_writer.h>

namespace whorl::io::detail {

/// HDF5 crashes at exit after failing to close a file. So this class reserves room on the disk before HDF5 needs it,
/// and meets a full disk or a limit on a file's size itself. The caller must hold `hdf5::lock()`.
class CheckedFile {
 public:
  using Attributes = MetadataWriter::Attributes;

  /// `value_bytes` is the size of all the values that will be written, so that a disk without room is noticed now.
  CheckedFile(AtomicFile& file, const Attributes& attributes, MetadataWriter::Texts texts, Index value_bytes);

  /// Adds a data set that will be written in boxes of the size `box`.
  void add(const std::string& path, hid_t type, const Indices& shape, const Indices& box,
           const Attributes& attributes = {});
  bool has(const std::string& path) const { return cache_bytes_.contains(path); }

  /// Writes row-major values of the data set's own type. The data set stays open until `release`.
  void write(const std::string& path, const Hyperslab& slab, const void* values);
  void release(const std::string& path);

  void close();

 private:
  void reserve(Index bytes);

  AtomicFile& file_;
  MetadataWriter metadata_;
  Index needed_ = 0;
  Index reserved_ = 0;
  std::map<std::string, Index> cache_bytes_;  // the size of each data set's cache of chunks
  std::map<std::string, hdf5::Handle> open_;
};

}  // namespace whorl::io::detail
