// Keeps a second writer away from a path, and removes what a killed writer left there.
#pragma once

#include <whorl/io/support/descriptor.h>
#include <whorl/io/support/input_file.h>
#include <whorl/io/support/interruption.h>

#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <thread>

namespace whorl::io {

/// The sole right to write a path, among all processes and within this one.
///
/// The lock is a hidden file beside the path, which is made with O_EXCL, so it needs nothing else of the file system.
/// Its owner also holds a record lock on that file, by which others on the same machine can tell at once that the owner
/// has died. Other machines may not see record locks, so the owner also touches the file every second, and they take it
/// over after five seconds of silence. An owner that was only stalled then fails when it commits.
class OutputLock {
 public:
  /// Throws an InputError if another writer has the path.
  explicit OutputLock(const std::filesystem::path& target);
  ~OutputLock();
  OutputLock(const OutputLock&) = delete;
  OutputLock& operator=(const OutputLock&) = delete;

  /// Locks a folder against other jobs that lock it. If that lock is lost, this process commits no more files there.
  static std::shared_ptr<OutputLock> on_folder(const std::filesystem::path& folder);

  /// Returns a new hidden name beside the target. If this process is killed, the next writer removes that file.
  std::filesystem::path temporary_path() const;

  /// Throws an InputError if another writer has taken the lock over.
  void require_held() const;
  /// Throws an InputError if the target was written between `start` and the taking of this lock.
  void require_not_written_since(std::chrono::steady_clock::time_point start) const;

  /// Renames a file to the target. Refuses if the lock was lost, or if a program that ignores it has written the
  /// target.
  void replace_target(const std::filesystem::path& file);

 private:
  OutputLock(std::filesystem::path target, std::filesystem::path path);
  void take();

  std::filesystem::path target_;
  std::filesystem::path path_;
  std::optional<detail::FileStamp> target_stamp_;
  detail::Descriptor file_;
  std::optional<detail::RemovedOnSignal> on_signal_;
  std::chrono::steady_clock::time_point taken_at_;
  Index taken_by_file_time_ = 0;  // the same moment on the file system's clock
  std::jthread heartbeat_;
};

}  // namespace whorl::io
