// Finds the archives that `decode` is to restore, and those that should be among them but are not.
#pragma once

#include <whorl/workflows/support/words.h>

namespace whorl::workflows {

class FoundArchives {
 public:
  /// `input` is a file, a glob or a folder. Only a folder is compared with the lists that `encode` wrote, and its
  /// hidden files count only if such a list names them. Throws an InputError if there is no archive.
  explicit FoundArchives(std::string input);

  const Words& files() const { return files_; }

  /// Throws an InputError if a listed archive is missing, or if a list cannot be read.
  void require_complete() const;

 private:
  std::string input_;
  Words files_;
  Words missing_;
  Words list_faults_;
};

}  // namespace whorl::workflows
