// Reads byte ranges of a file, and detects when a file has changed.
#pragma once

#include <sys/stat.h>
#include <whorl/core/shape.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace whorl::io::detail {

/// What the file system says of a file, which shows whether the file has changed. Times are in nanoseconds.
struct FileStamp {
  Index bytes = 0;
  Index modified = 0;
  Index changed = 0;        ///< The time of the last change of any kind. Unlike `modified`, no program can set it back.
  std::uint64_t inode = 0;  ///< Is not compared, since some file systems renumber their files.

  bool operator==(const FileStamp& other) const {
    return bytes == other.bytes && modified == other.modified && changed == other.changed;
  }
};

FileStamp stamp_from(const struct stat& status);
/// Returns nothing unless `path` is an ordinary file.
std::optional<FileStamp> stamp_if_any(const std::string& path);
/// Also takes a folder, such as a Zarr store. Its stamp has the total size and the latest times of all that it holds.
std::optional<FileStamp> input_stamp_if_any(const std::string& path);
/// Does the same, but throws an InputError in place of returning nothing.
FileStamp stamp_of(const std::string& path);

/// Returns the sorted paths of the files and folders at any depth in a folder.
std::vector<std::string> all_below(const std::string& folder);

/// An ordinary file, open for reading from any thread. Every failure is an InputError that names it.
class InputFile {
 public:
  explicit InputFile(std::string path);
  ~InputFile();
  InputFile(const InputFile&) = delete;
  InputFile& operator=(const InputFile&) = delete;

  const std::string& path() const { return path_; }
  const FileStamp& stamp() const { return stamp_; }
  std::size_t size() const { return stamp_.bytes; }

  std::string read(std::size_t offset, std::size_t bytes) const;
  void read(std::size_t offset, std::span<std::byte> bytes) const;
  /// Returns the first `bytes` bytes, or the whole file if it is shorter.
  std::string head(std::size_t bytes) const { return read(0, std::min(bytes, size())); }

  /// Asks the system to drop the file from the page cache.
  void evict() const;

 private:
  std::string path_;
  FileStamp stamp_;
  int descriptor_;
};

}  // namespace whorl::io::detail
