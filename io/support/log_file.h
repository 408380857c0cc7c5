// Appends records to a log, each whole or not at all.
#pragma once

#include <whorl/io/support/descriptor.h>

#include <string_view>

namespace whorl::io {

class LogFile {
 public:
  /// Replaces the file by `kept`, the records that stay, and opens it for appending.
  LogFile(std::filesystem::path path, std::string_view kept);

  /// Opens a file that exists for appending, so that a program which has it open sees what follows.
  explicit LogFile(std::filesystem::path path);

  /// If the disk has no room for all of the record, removes the part that was written, and throws.
  void append(std::string_view record);
  void flush_to_disk() const;

 private:
  std::filesystem::path path_;
  detail::Descriptor file_;
  std::size_t size_;
};

}  // namespace whorl::io
