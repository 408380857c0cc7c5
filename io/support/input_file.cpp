#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <whorl/core/check.h>
#include <whorl/io/support/input_file.h>

#include <cerrno>
#include <filesystem>
#include <system_error>
#include <utility>

namespace whorl::io::detail {
namespace {

[[noreturn]] void fail_to_read(const std::string& path, int error) {
  require(error != ENOENT && error != ENOTDIR, "{} does not exist. Check the path.", path);
  fail<InputError>("Cannot read {}: {}.", path, std::generic_category().message(error));
}

FileStamp stamp_of_ordinary_file(const std::string& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0) fail_to_read(path, errno);
  require(!S_ISDIR(status.st_mode), "{} is a folder, not a file.", path);
  require(S_ISREG(status.st_mode), "{} is not an ordinary file.", path);
  return stamp_from(status);
}

FileStamp stamp_of_folder(const std::string& path, FileStamp stamp) {
  stamp.bytes = 0;
  for (const std::string& member : all_below(path)) {
    struct stat status{};
    if (stat(member.c_str(), &status) != 0) fail_to_read(member, errno);
    const FileStamp own = stamp_from(status);
    stamp.bytes += S_ISREG(status.st_mode) ? own.bytes : 0;
    stamp.modified = std::max(stamp.modified, own.modified);
    stamp.changed = std::max(stamp.changed, own.changed);
  }
  return stamp;
}

}  // namespace

std::vector<std::string> all_below(const std::string& folder) {
  namespace fs = std::filesystem;
  std::vector<std::string> paths;
  std::error_code error;
  fs::recursive_directory_iterator entry(folder, fs::directory_options::follow_directory_symlink, error);
  for (; !error && entry != fs::recursive_directory_iterator(); entry.increment(error)) paths.push_back(entry->path());
  if (error) fail_to_read(folder, error.value());
  std::ranges::sort(paths);
  return paths;
}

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

std::optional<FileStamp> input_stamp_if_any(const std::string& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0) return std::nullopt;
  if (S_ISDIR(status.st_mode)) return stamp_of_folder(path, stamp_from(status));
  return S_ISREG(status.st_mode) ? std::optional(stamp_from(status)) : std::nullopt;
}

FileStamp stamp_of(const std::string& path) {
  const std::optional<FileStamp> stamp = input_stamp_if_any(path);
  return stamp ? *stamp : stamp_of_ordinary_file(path);
}

InputFile::InputFile(std::string path)
    : path_(std::move(path)),
      stamp_(stamp_of_ordinary_file(path_)),
      descriptor_(open(path_.c_str(), O_RDONLY | O_CLOEXEC)) {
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
