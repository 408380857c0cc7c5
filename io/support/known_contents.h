// Tells a file that was only touched, linked or given other permissions from one that was changed, by its hash.
#pragma once

#include <whorl/io/support/input_file.h>

namespace whorl::io::detail {

/// Returns the XXH3 of a file's bytes, or for a folder that of its files' names and hashes.
std::uint64_t checksum_of_file(const std::string& path);

struct FileContents {
  FileStamp stamp;
  std::uint64_t checksum = 0;  ///< Of the bytes that the file had under that stamp.
};

/// The hashes of the inputs of the commands that are running. They are kept while any object of this class lives, and
/// any thread may use them.
class KnownContents {
 public:
  KnownContents();
  ~KnownContents();
  KnownContents(const KnownContents&) = delete;
  KnownContents& operator=(const KnownContents&) = delete;

  /// Hashes a file unless its contents are known, and remembers them. A command does this before it reads any value of
  /// the file, so an earlier stamp with the same size and modification time counts as one of these contents too.
  static FileContents learn(const std::string& file);
  /// Does the same with a hash from another rank.
  static void add(const std::string& file, const FileContents& contents);

  /// Returns whether the file is known to have the same bytes under both stamps. It rereads the file for a new stamp.
  static bool are_same(const std::string& file, const FileStamp& before, const FileStamp& now);
};

}  // namespace whorl::io::detail
