// An HDF5 file with one data set of bytes, /coded, whose length is known only once they are written.
#pragma once

#include <whorl/io/support/atomic_file.h>
#include <whorl/io/support/input_file.h>

#include <map>
#include <memory>
#include <optional>

namespace whorl::io {

class StreamWriter {
 public:
  /// The attributes go onto the root group, and must be short.
  StreamWriter(const std::filesystem::path& path, std::map<std::string, std::string> attributes);

  void append(std::string_view bytes);
  /// Drops all that has been appended.
  void restart();
  void commit();

 private:
  /// Returns the HDF5 metadata that precedes a data set of `bytes` bytes.
  std::string head_for(Index bytes) const;

  AtomicFile file_;
  std::map<std::string, std::string> attributes_;
  std::size_t start_;
  Index size_ = 0;
};

/// A data set of bytes in a file of Whorl's. Any thread may read it.
class StoredBytes {
 public:
  static constexpr const char* stream = "/coded";

  /// Returns nothing if the file has no data set of that name.
  static std::optional<StoredBytes> find(const std::string& file, const std::string& name);

  Index size() const { return size_; }
  std::string read(Index first, Index count) const { return file_->read(start_ + first, count); }

 private:
  std::shared_ptr<const detail::InputFile> file_;
  Index start_ = 0;
  Index size_ = 0;
};

}  // namespace whorl::io
