#include <whorl/apps/whorl/commands.h>
#include <whorl/core/check.h>
#include <whorl/io/support/atomic_file.h>
#include <whorl/io/support/output_scope.h>
#include <whorl/workflows/support/output_paths.h>
#include <whorl/workflows/train/job_script.h>

#include <algorithm>
#include <filesystem>

namespace whorl::app {
namespace {

/// Parses the queued command's flags now, so that a typing error does not wait in the queue.
JobOptions::Run queued_run(const dist::World& world, const Command& command, const Words& arguments) {
  JobOptions::Run run;
  const auto read = [&](const Usage& usage) {
    const Invocation queued{.world = world, .command = fmt::format("whorl {}", command.name), .arguments = arguments};
    require(parse(queued, usage), "A job cannot ask for help.");
    for (const Option* option : usage.options()) {
      if (option->name == "out") run.folder = to_string(option->get());
      if (option->name == "overwrite") run.overwrite = is_given(option->get());
      if (option->name == "split-domain") run.split_domain = std::get<Index>(option->get());
    }
  };
  command.run({.world = world, .see_usage = read});
  return run;
}

}  // namespace

void job(const Invocation& invocation) {
  const io::OutputScope output_scope;
  JobOptions options;
  std::string out;
  bool overwrite = false;
  Usage usage{.groups = job_options(options),
              .takes_case_file = true,
              .example = "whorl job --nodes 4 --gpus-per-node 4 --time 6:00:00 --out train.sh -- train case.toml"};
  usage.groups.push_back({"Output",
                          {path("out", "FILE", out, "Default: standard output"),
                           toggle("overwrite", overwrite, "Replace it if it exists")}});

  Invocation own = invocation;
  const auto dashes = std::ranges::find(own.arguments, "--");
  Words& words = options.command;
  if (dashes != own.arguments.end()) words.assign(dashes + 1, own.arguments.end());
  own.arguments.erase(dashes, own.arguments.end());
  const std::string advice = "whorl job needs a command to run, after --. For example:\n  " + usage.example;
  require(!words.empty() || std::ranges::count(own.arguments, "train") == 0, "{}", advice);
  if (!parse(own, usage)) return;
  if (!words.empty() && std::filesystem::path(words.front()).filename() == "whorl") words.erase(words.begin());
  require(!words.empty(), "{}", advice);
  const Command* command = find_command(words);
  require(command != nullptr, "There is no command '{}' for the job to run. whorl --help lists all.", words.front());

  options.starts_own_tasks = command->name == "rl";
  if (command->name == "train" || command->name == "tune" || command->name == "rl")
    options.run = queued_run(invocation.world, *command, {words.begin() + 1, words.end()});
  words.insert(words.begin(), std::filesystem::read_symlink("/proc/self/exe"));

  const std::string script = job_script(options);
  invocation.world.on_root([&] {
    if (out.empty()) {
      fmt::print("{}", script);
      return;
    }
    require_free(out, overwrite, {});
    io::write_atomically(out, script);
    fmt::print(stderr, "Wrote {}. Submit it with {}.\n", out, options.scheduler == "slurm" ? "sbatch" : "qsub");
  });
}

}  // namespace whorl::app
