// Leaving the caller's thread as a call found it.
#pragma once

#include <whorl/core/device.h>

#include <cfenv>
#include <optional>

namespace whorl::capi {

/// Sets the calling thread up for a model's work, and at the end of the scope restores its number of OpenMP threads,
/// its floating-point traps and flags, and its current GPU.
class ThreadStateGuard {
 public:
  /// If `threads` is 0, the caller's number of threads is used.
  ThreadStateGuard(Device device, int threads);
  ~ThreadStateGuard();
  ThreadStateGuard(const ThreadStateGuard&) = delete;
  ThreadStateGuard& operator=(const ThreadStateGuard&) = delete;

 private:
  std::optional<int> saved_gpu_;
  int saved_threads_;
  std::fenv_t saved_environment_{};
};

}  // namespace whorl::capi
