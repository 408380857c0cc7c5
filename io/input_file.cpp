#include <whorl/core/check.h>
#include <whorl/io/input_file.h>

#include <cerrno>
#include <system_error>
#include <utility>

namespace whorl::io::detail {

namespace fs = std::filesystem;

InputFile::InputFile(fs::path path) : path_(std::move(path)) {
  std::error_code error;
  const fs::file_status status = fs::status(path_, error);
  require(status.type() != fs::file_type::not_found, "{} does not exist. Check the path.", path_.string());
  require(!fs::is_directory(status), "{} is a folder, not a file.", path_.string());
  require(error || fs::is_regular_file(status), "{} is not an ordinary file.", path_.string());
  size_ = fs::file_size(path_, error);
  if (!error) stream_.open(path_, std::ios::binary);
  if (!error && !stream_) error.assign(errno, std::generic_category());
  require(!error, "Cannot read {}: {}.", path_.string(), error.message());
}

std::string InputFile::read(std::size_t offset, std::size_t bytes) {
  std::string contents(bytes, '\0');
  stream_.seekg(static_cast<std::streamoff>(offset));
  stream_.read(contents.data(), static_cast<std::streamsize>(bytes));
  require(stream_.good(), "Cannot read {} bytes at byte {} of {}.", bytes, offset, path_.string());
  return contents;
}

}  // namespace whorl::io::detail
