#include <fcntl.h>
#include <unistd.h>
#include <whorl/core/check.h>
#include <whorl/io/support/atomic_file.h>
#include <whorl/io/support/input_file.h>
#include <whorl/io/support/interruption.h>

#include <cerrno>
#include <random>
#include <system_error>
#include <utility>

namespace whorl::io {
namespace {

namespace fs = std::filesystem;

fs::path folder_of(const fs::path& file) { return file.has_parent_path() ? file.parent_path() : "."; }

/// A path that cannot be written to is the user's to change; a disk that fails is not bad input.
[[noreturn]] void fail_to_write(const fs::path& path, int code) {
  require(code != ENOENT, "Cannot write {}: the folder {} does not exist.", path.string(), folder_of(path).string());
  const std::string message = fmt::format("Cannot write {}: {}.", path.string(), std::generic_category().message(code));
  for (const int bad_path : {EACCES, EISDIR, ENAMETOOLONG, ENOTDIR, EPERM, EROFS}) {
    if (code == bad_path) throw InputError(message);
  }
  throw Error(message);
}

}  // namespace

AtomicFile::AtomicFile(fs::path target) : target_(std::move(target)) {
  require(!target_.empty(), "Cannot write a file with an empty name.");
  std::error_code ignored;
  const fs::file_status status = fs::status(target_, ignored);
  require(!fs::exists(status) || fs::is_regular_file(status), "Cannot write {}: it is {}. Name an ordinary file.",
          target_.string(), fs::is_directory(status) ? "a folder" : "a device or a pipe");
  // Random, since process numbers repeat among the nodes that share a file system.
  temporary_ = folder_of(target_) /
               fmt::format(".{}.{:08x}.part", target_.filename().string().substr(0, 200), std::random_device()());
  descriptor_ = open(temporary_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  if (descriptor_ < 0) fail_to_write(target_, errno);
  detail::note_unfinished_file(temporary_.c_str());
}

AtomicFile::~AtomicFile() {
  if (descriptor_ >= 0) close(descriptor_);
  if (!committed_) unlink(temporary_.c_str());
  detail::forget_unfinished_file(temporary_.c_str());
}

void AtomicFile::write_at(std::size_t offset, std::span<const std::byte> bytes) {
  for (std::size_t done = 0; done < bytes.size();) {
    const ssize_t count = pwrite(descriptor_, &bytes[done], bytes.size() - done, static_cast<off_t>(offset + done));
    if (count < 0 && errno != EINTR) fail_to_write(target_, errno);
    if (count > 0) done += static_cast<std::size_t>(count);
  }
}

void AtomicFile::commit() {
  // Network file systems report a full disk as late as this. EINVAL: this one has nothing to flush.
  if (fsync(descriptor_) != 0 && errno != EINVAL) fail_to_write(target_, errno);
  if (close(std::exchange(descriptor_, -1)) != 0) fail_to_write(target_, errno);
  if (rename(temporary_.c_str(), target_.c_str()) != 0) fail_to_write(target_, errno);
  committed_ = true;
  flush_to_disk(folder_of(target_));  // so that the new name outlasts a power cut
}

void remove_unfinished_files(const fs::path& start) {
  std::error_code ignored;
  for (const fs::path& path : fs::directory_iterator(folder_of(start), ignored)) {
    const bool is_meant = path.filename().string().starts_with(fmt::format(".{}", start.filename().string()));
    if (is_meant && path.extension() == ".part") fs::remove(path, ignored);
  }
}

void flush_to_disk(const fs::path& path) {
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return;
  fsync(descriptor);
  close(descriptor);
}

void write_atomically(const fs::path& path, std::string_view contents) {
  AtomicFile file(path);
  file.write_at(0, std::as_bytes(std::span(contents)));
  file.commit();
}

std::string read_text(const fs::path& path) {
  const detail::InputFile file(path);
  return file.read(0, file.size());
}

}  // namespace whorl::io
