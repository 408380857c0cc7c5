// The lock of NAME is .NAME.whorl-lock, and its temporary files are .NAME.XXXXXXXX.part. A lock holds the name of its
// owner's machine. The owner has a record lock on its byte 0, and whoever considers removing it has one on byte 1.
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <whorl/core/check.h>
#include <whorl/io/support/checksum.h>
#include <whorl/io/support/output_lock.h>

#include <array>
#include <cerrno>
#include <condition_variable>
#include <cstdio>
#include <fstream>
#include <map>
#include <mutex>
#include <random>
#include <set>

namespace whorl::io {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;
using detail::Descriptor;
using detail::FileStamp;
using std::chrono::steady_clock;

constexpr std::string_view lock_ending = ".whorl-lock";
constexpr auto heartbeat_interval = 1s;
constexpr auto longest_silence = 5s;
/// A lock that was last touched so long ago need not be watched, even if the machines' clocks differ a little.
constexpr auto certain_silence = 60s;
/// The lock of another path is left alone for so long, since its job may only be suspended.
constexpr auto abandoned_after = 7 * 24h;

std::mutex folder_locks_mutex;
std::map<fs::path, std::weak_ptr<OutputLock>> folder_locks;

std::shared_ptr<OutputLock> folder_lock_at(const fs::path& folder) {
  const std::scoped_lock lock(folder_locks_mutex);
  const auto found = folder_locks.find(folder);
  return found != folder_locks.end() ? found->second.lock() : nullptr;
}

/// Returns a name that only the processes of one running kernel share.
const std::string& this_machine() {
  static const std::string name = [] {
    std::string boot;
    std::getline(std::ifstream("/proc/sys/kernel/random/boot_id"), boot);
    return boot.empty() ? fmt::format("{:08x}", std::random_device()()) : boot;
  }();
  return name;
}

fs::path lock_path_of(const fs::path& target) {
  require(!target.empty(), "Cannot write a file with an empty name.");
  constexpr std::size_t longest = 200;
  std::string name = target.filename();
  if (name.size() > longest) name = name.substr(0, longest) + Checksum().add(name).hex();
  return fs::absolute(detail::folder_of(target)) / fmt::format(".{}{}", name, lock_ending);
}

/// Sets a record lock on one byte, or tests for one. Returns nothing if the file system has no such locks.
std::optional<struct flock> record_lock(const Descriptor& file, int command, off_t byte) {
  struct flock range{.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = byte, .l_len = 1};
  while (fcntl(*file, command, &range) != 0) {
    if (errno != EINTR) return std::nullopt;
  }
  return range;
}

/// Opens the path anew, which makes NFS ask its server.
bool is_file_at(const Descriptor& file, const fs::path& path) {
  struct stat opened{};
  struct stat named{};
  return fstat(*file, &opened) == 0 && fstat(*Descriptor(path, O_RDONLY), &named) == 0 && opened.st_ino == named.st_ino;
}

/// What is known of a lock that exists.
class FoundLock {
 public:
  enum class Owner : std::uint8_t { alive, dead, unknown };

  explicit FoundLock(fs::path path) : path_(std::move(path)), file_(path_, O_RDWR | O_NOFOLLOW) {
    if (!file_.is_open()) file_ = Descriptor(path_, O_RDONLY | O_NOFOLLOW);  // it may be another user's
    if (!file_.is_open()) error_ = errno;
    record_lock(file_, F_OFD_SETLKW, 1);
  }

  int error() const { return error_; }

  Owner owner() const {
    // The owner writes the name after it has locked, so the name must be read first.
    std::array<char, 128> machine{};
    const bool is_local = pread(*file_, machine.data(), machine.size() - 1, 0) > 0 && this_machine() == machine.data();
    const std::optional<struct flock> held = record_lock(file_, F_OFD_GETLK, 0);
    if (held && held->l_type != F_UNLCK) return Owner::alive;
    return held && is_local ? Owner::dead : Owner::unknown;
  }

  std::chrono::system_clock::time_point touched() const {
    struct stat status{};
    fstat(*file_, &status);
    return std::chrono::system_clock::from_time_t(status.st_mtime);
  }
  auto silence() const { return std::chrono::system_clock::now() - touched(); }

  /// Removes the owner's temporary files and then the lock. Returns 0, or the errno of the failure.
  int remove() const {
    if (!is_file_at(file_, path_)) return 0;
    std::error_code ignored;
    for (const fs::path& file : fs::directory_iterator(path_.parent_path(), ignored)) {
      const fs::path numbered = file.stem();
      if (file.extension() == ".part" && numbered.stem() == path_.stem() && numbered.extension().native().size() == 9)
        unlink(file.c_str());
    }
    return unlink(path_.c_str()) == 0 || errno == ENOENT ? 0 : errno;
  }

 private:
  fs::path path_;
  Descriptor file_;
  int error_ = 0;
};

/// Removes the locks and files of dead writers from a folder, the first time that this process writes there.
void sweep_once(const fs::path& folder) {
  static std::mutex mutex;
  static std::set<fs::path> swept;
  if (const std::scoped_lock lock(mutex); !swept.insert(folder).second) return;
  std::error_code ignored;
  for (const fs::path& path : fs::directory_iterator(folder, ignored)) {
    if (path.extension() != lock_ending) continue;
    const FoundLock found(path);
    if (found.error() != 0) continue;
    const FoundLock::Owner owner = found.owner();
    if (owner == FoundLock::Owner::dead || (owner == FoundLock::Owner::unknown && found.silence() > abandoned_after))
      found.remove();
  }
}

/// Returns once the lock that another writer made is gone. Refuses if that writer shows that it is alive.
void remove_if_dead(const fs::path& path, const fs::path& target) {
  std::optional<std::chrono::system_clock::time_point> touched;
  for (const auto start = steady_clock::now();; std::this_thread::sleep_for(50ms)) {
    const FoundLock found(path);
    if (found.error() == ENOENT || found.error() == ESTALE) return;
    detail::check_written(path, found.error());
    const FoundLock::Owner owner = found.owner();
    require(owner != FoundLock::Owner::alive && touched.value_or(found.touched()) == found.touched(),
            "Another job is writing {}. Wait for it, or write somewhere else.", target.string());
    if (owner == FoundLock::Owner::dead || found.silence() > certain_silence ||
        steady_clock::now() - start > longest_silence) {
      detail::check_written(path, found.remove());
      return;
    }
    touched = found.touched();
  }
}

[[noreturn]] void fail_written_meanwhile(const fs::path& target) {
  fail<InputError>("Another job wrote {} while this one was running, and that file is kept. Write somewhere else.",
                   target.string());
}

}  // namespace

OutputLock::OutputLock(const fs::path& target) : OutputLock(target, lock_path_of(target)) {}

std::shared_ptr<OutputLock> OutputLock::on_folder(const fs::path& folder) {
  std::shared_ptr<OutputLock> taken(new OutputLock(folder, lock_path_of(folder / ".folder")));
  const std::scoped_lock lock(folder_locks_mutex);
  std::erase_if(folder_locks, [](const auto& entry) { return entry.second.expired(); });
  folder_locks[taken->path_.parent_path()] = taken;
  return taken;
}

OutputLock::OutputLock(fs::path target, fs::path path) : target_(std::move(target)), path_(std::move(path)) {
  sweep_once(path_.parent_path());
  take();
  target_stamp_ = detail::stamp_if_any(target_);
  heartbeat_ = std::jthread([this](const std::stop_token& stop) {
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any stopped;
    while (!stopped.wait_for(lock, stop, heartbeat_interval, [&] { return stop.stop_requested(); }))
      futimens(*file_, nullptr);
  });
}

void OutputLock::take() {
  for (;; remove_if_dead(path_, target_)) {
    taken_at_ = steady_clock::now();
    file_ = Descriptor(path_, O_RDWR | O_CREAT | O_EXCL);
    if (file_.is_open()) break;
    if (errno != EEXIST) detail::check_written(target_, errno);
  }
  on_signal_.emplace(path_);
  struct stat status{};
  if (fstat(*file_, &status) == 0) taken_by_file_time_ = detail::stamp_from(status).changed;
  // Without a record lock, or without room for the name, others go by the heartbeat.
  if (record_lock(file_, F_OFD_SETLK, 0)) file_.write_at(0, std::as_bytes(std::span(this_machine())));
}

OutputLock::~OutputLock() {
  heartbeat_ = {};
  on_signal_.reset();
  if (is_file_at(file_, path_)) unlink(path_.c_str());
}

fs::path OutputLock::temporary_path() const {
  // The number is random, so that a writer which has lost its lock cannot write into its successor's file.
  return fs::path(path_).replace_extension(fmt::format(".{:08x}.part", std::random_device()()));
}

void OutputLock::require_held() const {
  require(is_file_at(file_, path_),
          "This job has lost its lock on {}: another job took it over while this one was stalled, or {} was removed.",
          target_.string(), path_.filename().string());
}

void OutputLock::require_not_written_since(steady_clock::time_point start) const {
  if (!target_stamp_ || taken_by_file_time_ == 0) return;
  using std::chrono::nanoseconds;
  // Both times are the file system's, whose clock may differ from this machine's. Some count only whole seconds.
  const nanoseconds age(taken_by_file_time_ - target_stamp_->changed);
  const nanoseconds tick = nanoseconds(taken_by_file_time_) % 1s == 0s ? 2s : 10ms;
  // A file from the future shows only that a clock is wrong.
  if (age >= -tick && age + tick < taken_at_ - start) fail_written_meanwhile(target_);
}

void OutputLock::replace_target(const fs::path& file) {
  require_held();
  if (const std::shared_ptr<OutputLock> folder = folder_lock_at(path_.parent_path())) folder->require_held();
  const std::optional<FileStamp> now = detail::stamp_if_any(target_);
  if (now && (!target_stamp_ || now->bytes != target_stamp_->bytes || now->modified != target_stamp_->modified))
    fail_written_meanwhile(target_);
  if (std::rename(file.c_str(), target_.c_str()) != 0) {
    const int cause = errno;
    require_held();
    detail::check_written(target_, cause);
  }
  target_stamp_ = detail::stamp_if_any(target_);
}

}  // namespace whorl::io
