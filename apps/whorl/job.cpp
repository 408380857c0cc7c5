#include <whorl/apps/rl/settings.h>
#include <whorl/apps/whorl/commands.h>
#include <whorl/apps/whorl/job_script.h>
#include <whorl/core/check.h>
#include <whorl/io/support/atomic_file.h>
#include <whorl/workflows/runs/run_folder.h>
#include <whorl/workflows/search/settings.h>
#include <whorl/workflows/support/output.h>

namespace whorl::app {
namespace {

namespace fs = std::filesystem;

std::vector<OptionGroup> job_options(Job& job, std::string& time, std::optional<Index>& tasks) {
  constexpr Limits<Index> count{1, 1'000'000};
  return {{"Queue",
           {choice("scheduler", job.scheduler, {"slurm", "pbs"}, "The batch system"),
            text("name", "NAME", job.name, "The job's"), text("account", "NAME", job.account, "That pays"),
            text("partition", "NAME", job.partition, "Or PBS's queue"),
            text("time", "H:MM:SS", time, "The limit of one turn in the queue"),
            number("warning", "SECONDS", job.warning_seconds, Limits<Index>{1, 65535},
                   "So long before it, training saves and is queued again")}},
          {"Nodes",
           {number("nodes", "N", job.nodes, count, "How many"),
            number("gpus-per-node", "N", job.gpus_per_node, Limits<Index>{0, 1024}, "Each gets one task"),
            text("gpu-type", "NAME", job.gpu_type, "Slurm's name for them"),
            number("tasks-per-node", "N", tasks, count, "Without GPUs. Default: 1"),
            number("cpus-per-task", "N", job.cpus_per_task, count,
                   "The cores that each task is bound to. Default: 4 with GPUs"),
            text("resources", "TEXT", job.resources, "Slurm's constraint, or PBS's in place of ncpus and ngpus"),
            text("mpi", "NAME", job.mpi, "For srun --mpi, or 'default' for the site's"),
            names("modules", "NAME...", job.modules, "To load first")}}};
}

/// Reads the flags now, so that a typing error does not wait in the queue.
void read_options(const Invocation& invocation, const Job& job, const Usage& usage) {
  const Invocation queued{.world = invocation.world,
                          .command = "whorl " + job.command[1],
                          .arguments = Words(job.command.begin() + 2, job.command.end())};
  require(parse(queued, usage), "A job cannot ask for help.");
}

/// The status file by which the script knows to queue itself again.
std::string status_file_of(const Job& job, const std::string& run, bool overwrite) {
  require(!overwrite,
          "With --overwrite the run would start afresh at each turn in the queue. Remove the old run instead.");
  // Slurm's signal may come a minute early.
  require(60 * job.minutes > job.warning_seconds + (job.scheduler == "slurm" ? 60 : 0),
          "--time leaves no time before the --warning of {} s. Raise the one, or lower the other.",
          job.warning_seconds);
  return fs::absolute(RunFolder(run).status());
}

void plan_training(const Invocation& invocation, Job& job) {
  SearchSettings search;
  TrainSettings& settings = search.shared;
  read_options(invocation, job, job.command[1] == "tune" ? search.usage() : settings.usage());
  require(job.nodes * job.tasks_per_node % settings.step.step_options().split_domain == 0,
          "The job's {} tasks are no multiple of --split-domain {}.", job.nodes * job.tasks_per_node,
          settings.step.split_domain);
  job.status_file = status_file_of(job, settings.out, settings.overwrite);
}

void plan_reinforcement(const Invocation& invocation, Job& job) {
  RlSettings settings;
  read_options(invocation, job, settings.usage());
  job.status_file = status_file_of(job, settings.out, settings.overwrite);
  job.starts_own_tasks = true;
}

}  // namespace

void job(const Invocation& invocation) {
  Job job;
  std::string time = "1:00:00";
  std::optional<Index> tasks;
  std::string out;
  bool overwrite = false;
  Usage usage{.groups = job_options(job, time, tasks),
              .takes_case_file = true,
              .example = "whorl job --nodes 4 --gpus-per-node 4 --time 6:00:00 --out train.sh -- train case.toml"};
  usage.groups.push_back({"Output",
                          {path("out", "FILE", out, "Default: standard output"),
                           toggle("overwrite", overwrite, "Replace it if it exists")}});

  Invocation own = invocation;
  const auto dashes = std::ranges::find(own.arguments, "--");
  if (dashes != own.arguments.end()) job.command.assign(dashes + 1, own.arguments.end());
  own.arguments.erase(dashes, own.arguments.end());
  const std::string advice = "whorl job needs a command to run, after --. For example:\n  " + usage.example;
  require(!job.command.empty() || std::ranges::count(own.arguments, "train") == 0, "{}", advice);
  if (!parse(own, usage)) return;
  if (!job.command.empty() && fs::path(job.command.front()).filename() == "whorl")
    job.command.erase(job.command.begin());
  require(!job.command.empty(), "{}", advice);
  require(is_command(job.command), "There is no command '{}' for the job to run. whorl --help lists all.",
          job.command.front());
  require(job.gpus_per_node == 0 || tasks.value_or(job.gpus_per_node) == job.gpus_per_node,
          "With GPUs there is one task for each. Leave out --tasks-per-node.");

  require(job.gpu_type.empty() || job.gpus_per_node > 0, "--gpu-type needs --gpus-per-node.");
  if (job.gpus_per_node > 0 && !job.cpus_per_task) job.cpus_per_task = 4;  // for the reader's threads too
  job.minutes = parse_minutes(time);
  job.tasks_per_node = tasks.value_or(std::max<Index>(job.gpus_per_node, 1));
  job.folder = fs::current_path();
  job.command.insert(job.command.begin(), fs::read_symlink("/proc/self/exe"));
  if (job.command[1] == "train" || job.command[1] == "tune") plan_training(invocation, job);
  if (job.command[1] == "rl") plan_reinforcement(invocation, job);

  const std::string script = job.script();
  invocation.world.on_root([&] {
    if (out.empty()) {
      fmt::print("{}", script);
      return;
    }
    require_free(out, overwrite, {});
    io::write_atomically(out, script);
    say({}, fmt::format("Wrote {}. Submit it with {}.", out, job.scheduler == "slurm" ? "sbatch" : "qsub"));
  });
}

}  // namespace whorl::app
