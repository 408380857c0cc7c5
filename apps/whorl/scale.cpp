#include <unistd.h>
#include <whorl/apps/whorl/commands.h>
#include <whorl/apps/whorl/output.h>
#include <whorl/core/backend/host.h>
#include <whorl/core/check.h>
#include <whorl/dist/ranks/launcher.h>
#include <whorl/workflows/bench/scale.h>

#include <algorithm>
#include <filesystem>

namespace whorl::app {
namespace {

/// Returns how many ranks this host has GPUs or cores for.
Index ranks_that_fit(const Machine& machine) {
  const bool uses_gpus = machine.device != "cpu" && !find_gpus().gpus.empty();
  return std::max<Index>(uses_gpus ? std::ssize(find_gpus().gpus) : host::threads() / machine.threads.value_or(1), 1);
}

/// Replaces this process by mpirun, which runs the same command on so many ranks.
[[noreturn]] void relaunch(const Invocation& invocation, Index ranks) {
  Words words{"mpirun", "-n", std::to_string(ranks), std::filesystem::read_symlink("/proc/self/exe"), "scale"};
  words.insert(words.end(), invocation.arguments.begin(), invocation.arguments.end());
  std::vector<char*> pointers(words.size() + 1);
  std::ranges::transform(words, pointers.begin(), [](std::string& word) { return word.data(); });
  execvp(pointers[0], pointers.data());
  fail<InputError>("Cannot start mpirun. Start whorl scale on {} ranks with this machine's launcher.", ranks);
}

}  // namespace

void scale(const Invocation& invocation) {
  ScaleOptions options;
  bool json = false;
  const char* example = "whorl scale --model ai4hpc --shape 4,3,248,192 --ranks 1,2 --out scaling";
  if (!parse(invocation, usage_of(options), example, &json)) return;
  if (!options.gather && !dist::detail::has_mpi_launcher()) {
    const Index most = options.ranks.empty() ? ranks_that_fit(options.machine) : std::ranges::max(options.ranks);
    if (most > 1) relaunch(invocation, most);
  }
  const Printout result = workflows::scale(invocation.context(), options);
  print_on_root(invocation, json ? result.json : result.text);
}

}  // namespace whorl::app
