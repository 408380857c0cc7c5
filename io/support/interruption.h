// Removes temporary files when a signal ends the process, which runs no destructors.
#pragma once

#include <filesystem>
#include <string>

namespace whorl::io::detail {

/// From now on the signals with which users and schedulers end a job remove the noted paths, and then end the process
/// as they would have. A signal that is ignored or handled already stays so.
void remove_unfinished_files_on_signals();

/// Removes the noted paths, before the process ends. A signal handler may call it.
void remove_unfinished_files();

/// Is the handler of those signals. A handler of the program's own may call it, if that has SA_NODEFER.
void remove_unfinished_files_and_end(int signal);

/// Restores the default handlers if no path is noted. Call it after putting back handlers that were saved earlier.
void stop_removing_if_unused();

/// While it lives, those signals remove a file, or a folder that holds only noted files. If the program has not called
/// `remove_unfinished_files_on_signals`, the signals are handled only for as long as any path is noted.
class RemovedOnSignal {
 public:
  explicit RemovedOnSignal(const std::filesystem::path& path);
  ~RemovedOnSignal();
  RemovedOnSignal(const RemovedOnSignal&) = delete;
  RemovedOnSignal& operator=(const RemovedOnSignal&) = delete;

 private:
  std::string path_;
};

}  // namespace whorl::io::detail
