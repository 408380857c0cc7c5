// Writes files so that a crash never leaves one half written.
#pragma once

#include <cstddef>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>

namespace whorl::io {

/// A file that appears whole or not at all. Until `commit` it has a hidden name beside its target, and any file at the
/// target is untouched. The destructor removes an uncommitted file.
class AtomicFile {
 public:
  explicit AtomicFile(std::filesystem::path target);
  ~AtomicFile();
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;

  const std::filesystem::path& target() const { return target_; }

  /// Returns the hidden name, for libraries that open files by name. They must close the file before `commit`.
  const std::filesystem::path& temporary_path() const { return temporary_; }

  void write_at(std::size_t offset, std::span<const std::byte> bytes);

  /// Flushes the file to the disk and renames it.
  void commit();

 private:
  std::filesystem::path target_;
  std::filesystem::path temporary_;
  int descriptor_ = -1;
  bool committed_ = false;
};

/// Removes the hidden files that killed processes left for targets whose paths begin with `start`. No process may be
/// writing such a file.
void remove_unfinished_files(const std::filesystem::path& start);

/// Flushes a file or a folder to the disk, on the file systems that can.
void flush_to_disk(const std::filesystem::path& path);

void write_atomically(const std::filesystem::path& path, std::string_view contents);

std::string read_text(const std::filesystem::path& path);

}  // namespace whorl::io
