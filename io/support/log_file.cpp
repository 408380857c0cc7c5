#include <fcntl.h>
#include <unistd.h>
#include <whorl/io/support/atomic_file.h>
#include <whorl/io/support/log_file.h>

#include <cerrno>

namespace whorl::io {

LogFile::LogFile(std::filesystem::path path, std::string_view kept) : path_(std::move(path)), size_(kept.size()) {
  write_atomically(path_, kept);
  file_ = detail::Descriptor(path_, O_WRONLY);
  if (!file_.is_open()) detail::check_written(path_, errno);
}

LogFile::LogFile(std::filesystem::path path) : path_(std::move(path)), file_(path_, O_WRONLY), size_(0) {
  if (!file_.is_open()) detail::check_written(path_, errno);
  size_ = std::filesystem::file_size(path_);
}

void LogFile::append(std::string_view record) {
  if (const int cause = file_.write_at(size_, std::as_bytes(std::span(record))); cause != 0) {
    [[maybe_unused]] const int ignored = ftruncate(*file_, static_cast<off_t>(size_));
    detail::check_written(path_, cause);
  }
  size_ += record.size();
}

void LogFile::flush_to_disk() const { detail::check_written(path_, file_.flush()); }

}  // namespace whorl::io
