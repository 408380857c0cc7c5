#include <fcntl.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>
#include <whorl/core/backend/host.h>
#include <whorl/core/check.h>
#include <whorl/workflows/support/process.h>

#include <algorithm>
#include <cstring>
#include <sstream>

namespace whorl::workflows {
namespace {

constexpr std::string_view visible_gpus = "CUDA_VISIBLE_DEVICES=";

/// A child that inherited these variables would take itself for one of the launcher's ranks.
constexpr std::array launcher_prefixes{"OMPI_", "PMIX_", "PMI_", "SLURM_"};

Words environment_for(Device device) {
  Words variables;
  std::string gpu = std::to_string(device.index());
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string variable = *entry;
    if (device.is_cuda() && variable.starts_with(visible_gpus)) {
      std::istringstream listed(variable.substr(visible_gpus.size()));
      for (int i = 0; i <= device.index(); ++i) std::getline(listed, gpu, ',');
    } else if (std::ranges::none_of(launcher_prefixes,
                                    [&](const char* prefix) { return variable.starts_with(prefix); })) {
      variables.push_back(variable);
    }
  }
  if (device.is_cuda()) variables.push_back(std::string(visible_gpus) + gpu);
  return variables;
}

std::vector<char*> pointers_to(Words& words) {
  std::vector<char*> pointers(words.size() + 1);
  std::ranges::transform(words, pointers.begin(), [](std::string& word) { return word.data(); });
  return pointers;
}

Words with_program(Words arguments) {
  arguments.insert(arguments.begin(), "whorl");
  return arguments;
}

}  // namespace

Process::Process(const std::filesystem::path& program, const Words& arguments, Device device,
                 const std::filesystem::path& log)
    : Process({.program = program,
               .command = with_program(arguments),
               .environment = environment_for(device),
               .log = log}) {}

Process::Process(Launch launch) : shutdown_signal_(launch.shutdown_signal) {
  const std::vector<char*> argv = pointers_to(launch.command);
  const std::vector<char*> envp = pointers_to(launch.environment);
  const int output = open(launch.log.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
  if (output < 0) fail("Cannot write {}: {}.", launch.log.string(), std::strerror(errno));

  cpu_set_t cores{};  // all of the job's, even if OpenMP has bound this thread to one
  for (const int core : host::allowed_cores()) CPU_SET(core, &cores);
  const pid_t parent = getpid();
  const pid_t child = fork();
  if (child == 0) {
    // The parent has threads, so only system calls are safe here. In its own process group, Ctrl-C misses the child.
    sched_setaffinity(0, sizeof cores, &cores);
    if (prctl(PR_SET_PDEATHSIG, shutdown_signal_) == 0 && getppid() == parent && setpgid(0, 0) == 0 &&
        dup2(output, STDOUT_FILENO) >= 0 && dup2(output, STDERR_FILENO) >= 0)
      execve(launch.program.c_str(), argv.data(), envp.data());
    _exit(127);
  }
  const int cause = errno;
  close(output);
  if (child < 0) fail("Cannot start a process: {}.", std::strerror(cause));
  id_ = child;
}

Process::~Process() {
  request_shutdown();
  if (id_ != 0) waitpid(id_, nullptr, 0);
}

std::optional<Process::Ending> Process::poll() {
  int state = 0;
  const pid_t ended = waitpid(id_, &state, WNOHANG);
  if (ended == 0) return std::nullopt;
  id_ = 0;
  if (ended < 0) fail("Cannot wait for a process: {}.", std::strerror(errno));
  return WIFSIGNALED(state) ? Ending{.signal = WTERMSIG(state)} : Ending{.status = WEXITSTATUS(state)};
}

void Process::send(int signal) const {
  if (id_ != 0) kill(id_, signal);
}

}  // namespace whorl::workflows
