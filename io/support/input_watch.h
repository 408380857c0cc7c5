// Notices when files that are in use are rewritten, replaced, cut, extended or removed.
#pragma once

#include <whorl/core/error.h>
#include <whorl/io/support/input_file.h>

#include <functional>
#include <map>
#include <optional>
#include <shared_mutex>
#include <string>

namespace whorl::io::detail {

class InputChanged : public InputError {
 public:
  using InputError::InputError;
};

/// Remembers each file's stamp. Any thread may use it.
class InputWatch {
 public:
  using Stamps = std::map<std::string, FileStamp>;

  /// Watches a file from the given stamp on, or from its present one. A file that is watched already keeps its stamp.
  void add(const std::string& file, std::optional<FileStamp> stamp = std::nullopt);

  /// Throws InputChanged unless a watched file still has its stamp.
  void require_unchanged(const std::string& file) const;

  /// Checks all files. If some have new times but their old sizes, as after `touch` or `chmod`, `is_harmless` is given
  /// their new stamps and says whether their contents are still the same. Otherwise this throws InputChanged.
  void require_all_unchanged(const std::function<bool(const Stamps&)>& is_harmless);

 private:
  struct Watched {
    std::string path;  ///< The absolute path, which stays valid if the program changes its folder.
    FileStamp stamp;
  };

  mutable std::shared_mutex mutex_;
  std::map<std::string, Watched> files_;
};

}  // namespace whorl::io::detail
