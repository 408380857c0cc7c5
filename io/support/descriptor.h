// Owning a file descriptor, and reporting a failure to write.
#pragma once

#include <cstddef>
#include <filesystem>
#include <span>
#include <utility>

namespace whorl::io::detail {

class Descriptor {
 public:
  Descriptor() = default;
  /// Opens a file that child processes do not inherit. On failure the descriptor is not open, and errno says why.
  Descriptor(const std::filesystem::path& path, int flags);
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor() { close(); }

  bool is_open() const { return number_ >= 0; }
  int operator*() const { return number_; }

  // These return 0, or the errno of their failure:

  int write_at(std::size_t offset, std::span<const std::byte> bytes) const;
  /// Flushes the file to the disk. Network file systems report a full disk as late as this.
  int flush() const;
  int close();

 private:
  int number_ = -1;
};

/// Throws unless `code`, an errno, is 0. A path that cannot be written to is an InputError, and a failing disk an
/// Error.
void check_written(const std::filesystem::path& path, int code);

std::filesystem::path folder_of(const std::filesystem::path& file);

}  // namespace whorl::io::detail
