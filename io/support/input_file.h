#pragma once

#include <whorl/io/layouts/catalog.h>

#include <cstddef>
#include <span>
#include <string>

namespace whorl::io::detail {

/// An ordinary file, open for reading from any thread. Every failure is an InputError that names it.
class InputFile {
 public:
  explicit InputFile(std::string path);
  ~InputFile();
  InputFile(const InputFile&) = delete;
  InputFile& operator=(const InputFile&) = delete;

  static Stamp stamp_of(const std::string& path);

  const std::string& path() const { return path_; }
  const Stamp& stamp() const { return stamp_; }
  std::size_t size() const { return stamp_.bytes; }

  std::string read(std::size_t offset, std::size_t bytes) const;
  void read(std::size_t offset, std::span<std::byte> bytes) const;
  /// Up to `bytes` from the start.
  std::string head(std::size_t bytes) const { return read(0, std::min(bytes, size())); }

  /// Has the system drop the file from its cache.
  void evict() const;

 private:
  std::string path_;
  Stamp stamp_;
  int descriptor_;
};

}  // namespace whorl::io::detail
