#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <whorl/core/check.h>
#include <whorl/io/support/input_file.h>

#include <cerrno>
#include <system_error>
#include <utility>

namespace whorl::io::detail {
namespace {

[[noreturn]] void fail_to_read(const std::string& path, int error) {
  require(error != ENOENT && error != ENOTDIR, "{} does not exist. Check the path.", path);
  fail<InputError>("Cannot read {}: {}.", path, std::generic_category().message(error));
}

}  // namespace

FileStamp stamp_from(const struct stat& status) {
  const auto nanoseconds = [](const timespec& time) { return time.tv_sec * 1'000'000'000 + time.tv_nsec; };
  return {.bytes = status.st_size,
          .modified = nanoseconds(status.st_mtim),
          .changed = nanoseconds(status.st_ctim),
          .inode = status.st_ino};
}

std::optional<FileStamp> stamp_if_any(const std::string& path) {
  struct stat status{};
  return stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode) ? std::optional(stamp_from(status)) : std::nullopt;
}

FileStamp stamp_of(const std::string& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0) fail_to_read(path, errno);
  require(!S_ISDIR(status.st_mode), "{} is a folder, not a file.", path);
  require(S_ISREG(status.st_mode), "{} is not an ordinary file.", path);
  return stamp_from(status);
}

InputFile::InputFile(std::string path)
    : path_(std::move(path)), stamp_(stamp_of(path_)), descriptor_(open(path_.c_str(), O_RDONLY | O_CLOEXEC)) {
  if (descriptor_ < 0) fail_to_read(path_, errno);
}

InputFile::~InputFile() { close(descriptor_); }

std::string InputFile::read(std::size_t offset, std::size_t bytes) const {
  require(offset <= size() && bytes <= size() - offset, "Cannot read {} bytes at byte {} of {}.", bytes, offset, path_);
  std::string contents(bytes, '\0');
  read(offset, std::as_writable_bytes(std::span(contents)));
  return contents;
}

void InputFile::read(std::size_t offset, std::span<std::byte> bytes) const {
  while (!bytes.empty()) {
    const ssize_t count = pread(descriptor_, bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) fail_to_read(path_, errno);
    require(count > 0, "{} is truncated: it ends before byte {}. Copy it again.", path_, offset + bytes.size());
    offset += count;
    bytes = bytes.subspan(count);
  }
}

void InputFile::evict() const {
  fdatasync(descriptor_);  // pages that are not yet on the disk would stay
  posix_fadvise(descriptor_, 0, 0, POSIX_FADV_DONTNEED);
}

}  // namespace whorl::io::detail
