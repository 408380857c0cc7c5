// The lock that keeps a second job out of a run's folder.
#pragma once

#include <cstdio>
#include <filesystem>
#include <memory>

namespace whorl::io {
class OutputLock;
}

namespace whorl::nn {

/// One process of a job takes the lock. Copies share it, and it ends with the last of them or with the process.
class RunLock {
 public:
  explicit RunLock(std::filesystem::path folder) : folder_(std::move(folder)) {}

  /// Locks the folder if it holds a run. Call it before reading any of the run's files.
  void claim_if_used();
  /// Makes and locks the folder if `claim_if_used` did not, and removes the files that a killed job left unfinished.
  void claim();

 private:
  void lock();

  std::filesystem::path folder_;
  bool was_used_ = false;
  std::shared_ptr<std::FILE> file_;
  std::shared_ptr<io::OutputLock> lease_;
};

}  // namespace whorl::nn
