// Writes files so that a crash never leaves one half written, and a second writer never replaces one unnoticed.
#pragma once

#include <whorl/io/support/descriptor.h>
#include <whorl/io/support/interruption.h>

#include <cstddef>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <string_view>

namespace whorl::io {

class OutputLock;

/// A file that appears whole or not at all. Until `commit` it has a hidden name beside its target, and any file at the
/// target is untouched. The destructor or a signal removes an uncommitted file, and after a kill the next writer does.
class AtomicFile {
 public:
  /// Throws an InputError if another AtomicFile, in any process, is writing the target.
  explicit AtomicFile(const std::filesystem::path& target);
  ~AtomicFile();
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;

  const std::filesystem::path& target() const { return target_; }

  /// Returns the hidden name, for libraries that open files by name. They must close the file before `commit`.
  const std::filesystem::path& temporary_path() const { return temporary_; }

  /// Returns another hidden file beside this one, for work in progress. It is removed in the same ways.
  AtomicFile scratch() const { return {target_, lock_}; }

  void write_at(std::size_t offset, std::span<const std::byte> bytes);

  /// Starts to write what the file holds so far to the disk, so that `commit` has less to wait for.
  void start_writeback() const;

  /// Flushes the file to the disk and renames it. Refuses if another program has written the target meanwhile.
  void commit();

 private:
  AtomicFile(std::filesystem::path target, std::shared_ptr<OutputLock> lock);

  std::filesystem::path target_;
  std::shared_ptr<OutputLock> lock_;  // null once the file is committed
  std::filesystem::path temporary_;
  detail::RemovedOnSignal on_signal_;
  detail::Descriptor file_;
};

/// Removes the hidden files that killed processes left for targets whose paths begin with `start`. No process may be
/// writing such a file.
void remove_unfinished_files(const std::filesystem::path& start);

void write_atomically(const std::filesystem::path& path, std::string_view contents);

std::string read_text(const std::filesystem::path& path);

}  // namespace whorl::io
