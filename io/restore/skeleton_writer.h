// Writes a file's skeleton to the disk, and then the values of its fields into it.
#pragma once

#include <whorl/io/restore/source_files.h>
#include <whorl/io/support/atomic_file.h>

#include <memory>

namespace whorl::io::detail {

/// The values of one field, which are fetched a piece at a time.
struct FieldValues {
  /// Returns a hyperslab's values in row-major order, each as the lowest `StoredType::bytes` bytes of its StoredValue.
  std::function<std::vector<std::byte>(const Hyperslab&)> read;
  /// Whether some cells of the original were never written. Chunks that hold only such cells stay unwritten.
  bool has_gaps = false;
};

class SkeletonWriter {
 public:
  /// `file` must be empty, and outlive the writer.
  static std::unique_ptr<SkeletonWriter> open(AtomicFile& file, const std::string& skeleton);
  virtual ~SkeletonWriter() = default;

  /// Checks that the skeleton has this field, and returns the value that its unwritten cells read as.
  virtual StoredValue prepare(const SourceField& field, const StoredType& type) = 0;
  virtual void write(const SourceField& field, const StoredType& type, const FieldValues& values) = 0;
  /// Leaves the file ready to be committed.
  virtual void close() = 0;
};

}  // namespace whorl::io::detail
