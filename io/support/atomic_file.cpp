#include <fcntl.h>
#include <unistd.h>
#include <whorl/core/check.h>
#include <whorl/io/support/atomic_file.h>
#include <whorl/io/support/input_file.h>
#include <whorl/io/support/output_lock.h>
#include <whorl/io/support/output_scope.h>

#include <cerrno>
#include <system_error>
#include <utility>

namespace whorl::io {
namespace {

namespace fs = std::filesystem;

std::shared_ptr<OutputLock> lock_ordinary_file(const fs::path& target) {
  std::error_code ignored;
  const fs::file_status status = fs::status(target, ignored);
  require(!fs::exists(status) || fs::is_regular_file(status), "Cannot write {}: it is {}. Name an ordinary file.",
          target.string(), fs::is_directory(status) ? "a folder" : "a device or a pipe");
  return OutputScope::lock(target);
}

}  // namespace

AtomicFile::AtomicFile(const fs::path& target) : AtomicFile(target, lock_ordinary_file(target)) {}

AtomicFile::AtomicFile(fs::path target, std::shared_ptr<OutputLock> lock)
    : target_(std::move(target)),
      lock_(std::move(lock)),
      temporary_(lock_->temporary_path()),
      on_signal_(temporary_),
      file_(temporary_, O_WRONLY | O_CREAT | O_EXCL) {
  if (!file_.is_open()) detail::check_written(target_, errno);
}

AtomicFile::~AtomicFile() {
  file_.close();
  if (lock_) unlink(temporary_.c_str());
}

void AtomicFile::write_at(std::size_t offset, std::span<const std::byte> bytes) {
  detail::check_written(target_, file_.write_at(offset, bytes));
}

// A failure shows again in `commit`.
void AtomicFile::start_writeback() const { sync_file_range(*file_, 0, 0, SYNC_FILE_RANGE_WRITE); }

void AtomicFile::commit() {
  detail::check_written(target_, file_.flush());
  detail::check_written(target_, file_.close());
  OutputScope::check_inputs();
  lock_->replace_target(temporary_);
  lock_.reset();
  // This makes the new name outlast a power cut, in the folders that allow it.
  detail::Descriptor(temporary_.parent_path(), O_RDONLY).flush();
}

void remove_unfinished_files(const fs::path& start) {
  std::error_code ignored;
  for (const fs::path& path : fs::directory_iterator(detail::folder_of(start), ignored)) {
    const bool is_meant = path.filename().string().starts_with(fmt::format(".{}", start.filename().string()));
    if (is_meant && (path.extension() == ".part" || path.extension() == ".whorl-lock")) fs::remove(path, ignored);
  }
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
