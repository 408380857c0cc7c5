// whorl-guard COMMAND...: runs a command for `whorl rl`, and leaves none of its descendants behind.
//
// The kernel can signal a child when its parent dies, but not the ranks that mpirun starts, nor what a script put in
// the background. The guard takes that signal, adopts every orphan below it and ends them all. Its exit status is the
// command's, or 128 plus the number of the signal that ended the command.
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <optional>
#include <sstream>
#include <string>
#include <thread>

namespace {

using namespace std::chrono_literals;

/// The time that a launcher gets to end its ranks on other machines.
constexpr auto grace = 3s;

pid_t start(char** command) {
  const pid_t guard = getpid();
  const pid_t child = fork();
  if (child > 0) setpgid(child, child);
  if (child != 0) return child;
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  // Detach the input, or mpirun would read the terminal from the background and be stopped by SIGTTIN.
  const bool has_no_input = std::freopen("/dev/null", "r", stdin) != nullptr;
  if (has_no_input && prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == guard && setpgid(0, 0) == 0)
    execvp(command[0], command);
  std::fprintf(stderr, "Cannot run %s: %s.\n", command[0], std::strerror(errno));
  _exit(127);
}

/// Reaps all children that have exited, and returns the exit status of `child` if it is among them.
std::optional<int> reap(pid_t child) {
  std::optional<int> status;
  int state = 0;
  for (pid_t ended = 0; (ended = waitpid(-1, &state, WNOHANG)) > 0;) {
    if (ended == child) status = WIFSIGNALED(state) ? 128 + WTERMSIG(state) : WEXITSTATUS(state);
  }
  return status;
}

/// Sends SIGTERM and waits for the grace period. It also waits for orphans, such as a launcher whose script has exited.
void end_gently(pid_t child) {
  kill(-child, SIGTERM);
  kill(-child, SIGCONT);
  const auto deadline = std::chrono::steady_clock::now() + grace;
  while (waitpid(-1, nullptr, WNOHANG) >= 0 && std::chrono::steady_clock::now() < deadline)
    std::this_thread::sleep_for(2ms);
}

void kill_children() {
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator("/proc", ignored)) {
    pid_t id = 0;
    pid_t parent = 0;
    std::string line;
    std::getline(std::ifstream(entry.path() / "stat"), line, '\0');
    const std::size_t name_end = line.rfind(')');  // "ID (NAME) STATE PARENT ..."
    if (name_end == std::string::npos) continue;
    std::istringstream(line) >> id;
    std::istringstream(line.substr(name_end + 3)) >> parent;
    if (id > 0 && parent == getpid()) kill(id, SIGKILL);
  }
}

/// Kills children until none is left. The guard adopts the children of each process that it kills.
void kill_descendants() {
  for (pid_t ended = 0; (ended = waitpid(-1, nullptr, WNOHANG)) >= 0;) {
    if (ended > 0) continue;
    kill_children();
    std::this_thread::sleep_for(2ms);
  }
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 2 || argv[1][0] == '-') {
    std::fputs("Usage: whorl-guard COMMAND...\nwhorl rl starts each solver through this.\n", stderr);
    return 2;
  }
  sigset_t awaited;
  sigemptyset(&awaited);
  for (const int signal : {SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2}) sigaddset(&awaited, signal);
  sigprocmask(SIG_BLOCK, &awaited, nullptr);
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  const pid_t child = start(argv + 1);
  if (child < 0) {
    std::perror("Cannot start a process");
    return 127;
  }

  std::optional<int> status;
  while (!status) {
    const int signal = sigwaitinfo(&awaited, nullptr);
    status = reap(child);
    if (status || signal < 0 || signal == SIGCHLD) continue;
    end_gently(child);
    status = 128 + SIGTERM;
  }
  kill_descendants();
  return *status;
}
