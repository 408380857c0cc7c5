// Turns a crash or an endless loop of the HDF5 or netCDF library, which damaged files can cause, into a clear error.
#pragma once

#include <ctime>
#include <string>

namespace whorl::io::detail {

/// If the calling thread crashes or loops while a guard lives, the process names the file, removes its unfinished
/// outputs and exits with status 2. Nothing is thrown, since the library's state can no longer be trusted.
///
/// Guards may be nested, but only one thread at a time may have any. A crash elsewhere reaches the earlier handler.
class CrashGuard {
 public:
  explicit CrashGuard(std::string file);
  ~CrashGuard();
  CrashGuard(const CrashGuard&) = delete;
  CrashGuard& operator=(const CrashGuard&) = delete;

  /// Says that the library has returned from a call, and so is not stuck.
  static void note_progress() noexcept;

  const std::string& file() const { return file_; }
  /// Returns the processor time that the guarded thread has used. Waiting for a slow disk does not count.
  double seconds_used() const;

 private:
  std::string file_;
  const CrashGuard* outer_;
  clockid_t clock_{};
};

}  // namespace whorl::io::detail
