#pragma once

#include <cstddef>
#include <filesystem>
#include <fstream>
#include <string>

namespace whorl::io::detail {

/// An ordinary file, open for reading. Every failure is an InputError that names it.
class InputFile {
 public:
  explicit InputFile(std::filesystem::path path);

  std::size_t size() const { return size_; }
  std::string read(std::size_t offset, std::size_t bytes);

 private:
  std::filesystem::path path_;
  std::ifstream stream_;
  std::size_t size_ = 0;
};

}  // namespace whorl::io::detail
