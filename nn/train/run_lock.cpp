#include <sys/file.h>
#include <whorl/core/check.h>
#include <whorl/io/support/atomic_file.h>
#include <whorl/io/support/output_lock.h>
#include <whorl/nn/train/checkpoint.h>
#include <whorl/nn/train/run_lock.h>

#include <cerrno>
#include <system_error>

namespace whorl::nn {

void RunLock::lock() {
  const std::filesystem::path path = folder_ / ".lock";
  std::FILE* file = std::fopen(path.c_str(), "ae");
  if (file == nullptr && errno == EACCES) file = std::fopen(path.c_str(), "re");  // another user's file
  if (file == nullptr) {
    const std::error_code error(errno, std::generic_category());
    fail<InputError>("Cannot write to {}: {}.", path.string(), error.message());
  }
  file_.reset(file, std::fclose);
  // Earlier releases and users' scripts know only this lock. The second one holds on file systems without locks too.
  const bool is_taken = flock(fileno(file), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
  require(!is_taken, "Another job is training in {}. Wait for it, or choose another {}.", folder_.string(),
          "out"_option);
  lease_ = io::OutputLock::on_folder(folder_);
}

void RunLock::claim_if_used() {
  std::error_code ignored;
  was_used_ = std::filesystem::exists(folder_ / ".lock", ignored) || !list_checkpoints(folder_).empty();
  if (was_used_) lock();
}

void RunLock::claim() {
  std::error_code error;
  std::filesystem::create_directories(folder_, error);
  require(!error, "Cannot make the folder {} for {}: {}.", folder_.string(), "out"_option, error.message());
  if (!was_used_) {
    lock();
    require(list_checkpoints(folder_).empty(), "Another job has just trained in {}. Choose another {}.",
            folder_.string(), "out"_option);
  }
  for (const char* name : {"checkpoint-", "model.", "best.", "latest.", "status.", "config.", "metrics.", "data.index",
                           "profile.", "report.", "pod.", "marks.", "events."}) {
    io::remove_unfinished_files(folder_ / name);
  }
}

}  // namespace whorl::nn
