#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>
#include <whorl/core/check.h>
#include <whorl/core/progress_meter.h>
#include <whorl/io/support/trial_read.h>

#include <array>
#include <csignal>

namespace whorl::io::detail {

void read_in_a_copy(const std::function<void()>& read) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return;
  const pid_t child = fork();
  if (child == 0) {
    static_cast<void>(std::signal(SIGINT, SIG_DFL));
    dup2(ends[1], STDERR_FILENO);
    const WorkListener silent(nullptr);
    try {
      read();
    } catch (...) {  // NOLINT(bugprone-empty-catch): the real read throws it again
    }
    _exit(0);
  }
  close(ends[1]);
  std::string printed;
  std::array<char, 4096> piece{};
  for (ssize_t count = 0; (count = TEMP_FAILURE_RETRY(::read(ends[0], piece.data(), piece.size()))) > 0;)
    printed.append(piece.data(), count);
  close(ends[0]);
  int status = 0;
  if (child < 0 || TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) < 0) return;
  constexpr std::string_view start = "Error: ";
  if (const std::size_t at = printed.rfind(start);
      WIFEXITED(status) && WEXITSTATUS(status) == 2 && at != std::string::npos)
    throw InputError(printed.substr(at + start.size(), printed.size() - 1 - at - start.size()));
}

}  // namespace whorl::io::detail
