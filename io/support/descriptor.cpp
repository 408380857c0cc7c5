#include <fcntl.h>
#include <unistd.h>
#include <whorl/core/check.h>
#include <whorl/core/standard_streams.h>
#include <whorl/io/support/descriptor.h>

#include <cerrno>
#include <system_error>

namespace whorl::io::detail {
namespace {

int open_above_standard(const std::filesystem::path& path, int flags) {
  reserve_standard_descriptors();
  return open(path.c_str(), flags | O_CLOEXEC, 0666);
}

}  // namespace

Descriptor::Descriptor(const std::filesystem::path& path, int flags) : number_(open_above_standard(path, flags)) {}

int Descriptor::write_at(std::size_t offset, std::span<const std::byte> bytes) const {
  for (std::size_t done = 0; done < bytes.size();) {
    const ssize_t count = pwrite(number_, &bytes[done], bytes.size() - done, static_cast<off_t>(offset + done));
    if (count < 0 && errno != EINTR) return errno;
    if (count > 0) done += static_cast<std::size_t>(count);
  }
  return 0;
}

// EINVAL means that this file system has nothing to flush.
int Descriptor::flush() const { return fsync(number_) == 0 || errno == EINVAL ? 0 : errno; }

int Descriptor::close() { return !is_open() || ::close(std::exchange(number_, -1)) == 0 ? 0 : errno; }

void check_written(const std::filesystem::path& path, int code) {
  if (code == 0) return;
  require(code != ENOENT, "Cannot write {}: the folder {} does not exist.", path.string(), folder_of(path).string());
  const std::string message = fmt::format("Cannot write {}: {}.", path.string(), std::generic_category().message(code));
  for (const int bad_path : {EACCES, EISDIR, ENAMETOOLONG, ENOTDIR, EPERM, EROFS}) {
    if (code == bad_path) throw InputError(message);
  }
  throw Error(message);
}

std::filesystem::path folder_of(const std::filesystem::path& file) {
  return file.has_parent_path() ? file.parent_path() : ".";
}

}  // namespace whorl::io::detail
