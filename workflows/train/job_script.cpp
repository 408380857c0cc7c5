#include <whorl/core/check.h>
#include <whorl/io/support/shell_word.h>
#include <whorl/workflows/options/usage.h>
#include <whorl/workflows/runs/run_folder.h>
#include <whorl/workflows/train/job_script.h>

#include <algorithm>
#include <filesystem>
#include <regex>

namespace whorl::workflows {
namespace {

using io::shell_word;

/// A job's options, with the values that follow from them.
struct Job : JobOptions {
  Index minutes = 0;
  Index tasks = 1;          ///< On each node.
  std::string status_file;  ///< The run's status.json, which tells the script whether to queue itself again.
};

/// Returns a time limit in whole minutes, rounded up.
Index parse_minutes(const std::string& time) {
  std::smatch parts;
  const std::regex form(R"((\d{1,6})|(?:(\d{1,3})-)?(\d{1,4}):([0-5]?\d):([0-5]?\d))");
  require(time.size() < 20 && std::regex_match(time, parts, form),
          "{} must be like 90 (minutes), 1:30:00 or 2-12:00:00, not '{}'.", "time"_option, time);
  const auto part = [&](int index) -> Index { return parts[index].matched ? std::stoll(parts[index]) : 0; };
  const Index minutes = part(1) + (part(2) * 24 + part(3)) * 60 + part(4) + divide_up(part(5), 60);
  require(minutes > 0, "{} cannot be 0.", "time"_option);
  return minutes;
}

Job resolve_job(const JobOptions& options) {
  Job job{options};
  check(Usage{.groups = job_options(job), .required = {"scheduler"}});
  require(!job.command.empty(), "A job needs a command to run.");
  job.tasks = job.tasks_per_node.value_or(std::max<Index>(job.gpus_per_node, 1));
  require(job.gpus_per_node == 0 || job.tasks == job.gpus_per_node,
          "With GPUs there is one task for each. Leave out {}.", "tasks-per-node"_option);
  require(job.gpu_type.empty() || job.gpus_per_node > 0, "{} needs {}.", "gpu-type"_option, "gpus-per-node"_option);
  if (job.gpus_per_node > 0 && !job.cpus_per_task) job.cpus_per_task = 4;  // for the reader's threads too
  job.minutes = parse_minutes(job.time);
  if (!job.run) return job;

  const JobOptions::Run& run = *job.run;
  require(run.split_domain > 0 && job.nodes * job.tasks % run.split_domain == 0,
          "The job's {} tasks are no multiple of {} {}.", job.nodes * job.tasks, "split-domain"_option,
          run.split_domain);
  require(!run.overwrite, "With {} the run would start afresh at each turn in the queue. Remove the old run instead.",
          "overwrite"_option);
  // Slurm's signal may come a minute early.
  require(60 * job.minutes > job.warning + (job.scheduler == "slurm" ? 60 : 0),
          "{} leaves no time before the {} of {} s. Raise the one, or lower the other.", "time"_option,
          "warning"_option, job.warning);
  job.status_file = std::filesystem::absolute(RunFolder(run.folder).status());
  return job;
}

std::string shell_words(const Words& words) {
  std::string line;
  for (const std::string& word : words) line += (line.empty() ? "" : " ") + shell_word(word);
  return line;
}

/// Directives are comments to the shell, and each scheduler parses them in its own way.
std::string directive_value(const Job& job, std::string_view option, const std::string& value) {
  if (shell_word(value) == value) return value;
  const bool has_controls = std::ranges::any_of(value, [](unsigned char letter) { return letter < ' '; });
  require(job.scheduler == "slurm" && !has_controls, "{} cannot hold {}.", OptionName{option},
          has_controls ? "a line break or a control character" : "spaces or symbols under PBS");
  std::string quoted = "\"";
  for (const char letter : value) quoted += (letter == '"' || letter == '\\' ? "\\" : "") + std::string(1, letter);
  return quoted + '"';
}

std::string directive(const Job& job, const std::string& start, std::string_view option, const std::string& value) {
  return value.empty() ? "" : start + directive_value(job, option, value) + '\n';
}

std::string wall_time(const Job& job) { return fmt::format("{}:{:02}:00", job.minutes / 60, job.minutes % 60); }

std::string preparation(const Job& job) {
  return fmt::format("\n{}set -e\ncd {}\n\n",
                     job.modules.empty() ? "" : "module load " + shell_words(job.modules) + " || exit\n",
                     shell_word(std::filesystem::current_path()));
}

std::string if_paused(const Job& job, const std::string& requeue) {
  if (job.status_file.empty()) return "";
  return fmt::format(
      "\n# The same command goes on from the checkpoint. A run that has finished, failed or been cancelled stays so.\n"
      "if grep -Eq '^  \"cause\": \"(SIGUSR1|max-time)\"' {}; then\n  {}\nfi\n",
      shell_word(job.status_file), requeue);
}

std::string slurm_script(const Job& job) {
  std::string text = directive(job, "#SBATCH --job-name=", "name", job.name) +
                     directive(job, "#SBATCH --account=", "account", job.account) +
                     directive(job, "#SBATCH --partition=", "partition", job.partition) +
                     directive(job, "#SBATCH --constraint=", "resources", job.resources);
  text += fmt::format("#SBATCH --time={}\n#SBATCH --nodes={}\n#SBATCH --ntasks-per-node={}\n", wall_time(job),
                      job.nodes, job.tasks);
  // Left to itself, Slurm gives a task one core.
  const std::string cpus = job.cpus_per_task
                               ? fmt::format(" --cpus-per-task={}", *job.cpus_per_task)
                               : fmt::format(R"x( --cpus-per-task="$((SLURM_CPUS_ON_NODE / {}))")x", job.tasks);
  text += job.cpus_per_task ? "#SBATCH" + cpus + '\n' : "#SBATCH --exclusive\n";
  if (job.gpus_per_node > 0) {
    text += directive(job, "#SBATCH --gres=", "gpu-type",
                      fmt::format("gpu:{}{}{}", job.gpu_type, job.gpu_type.empty() ? "" : ":", job.gpus_per_node));
  }
  if (!job.status_file.empty()) {
    text += fmt::format("#SBATCH --signal={}USR1@{}\n#SBATCH --requeue\n#SBATCH --open-mode=append\n",
                        job.starts_own_tasks ? "B:" : "", job.warning);
  }
  text += preparation(job);
  const std::string ending = if_paused(job, R"(scontrol requeue "$SLURM_JOB_ID")");
  if (job.starts_own_tasks) {
    return text + shell_words(job.command) +
           " &\ntrainer=$!\ntrap 'kill -USR1 \"$trainer\"' USR1\n"
           "wait \"$trainer\" || wait \"$trainer\"  # the signal cuts the first wait short\n" +
           ending;
  }
  if (job.gpus_per_node > 0)
    text += "# Each task sees all its node's GPUs, as NCCL needs, and takes the one of its local rank.\n";
  text += fmt::format("srun{}{} --cpu-bind=cores{} --kill-on-bad-exit=1 \\\n  {}\n",
                      job.mpi == "default" ? "" : " " + shell_word("--mpi=" + job.mpi), cpus,
                      job.gpus_per_node > 0 ? " --gpu-bind=none" : "", shell_words(job.command));
  return text + ending;
}

std::string pbs_script(const Job& job) {
  std::string chunk = job.resources;
  if (chunk.empty()) {
    chunk = fmt::format("ncpus={}", job.tasks * job.cpus_per_task.value_or(1));
    if (job.gpus_per_node > 0) chunk += fmt::format(":ngpus={}", job.gpus_per_node);
  }
  require(job.gpu_type.empty(), "{} is for Slurm. Under PBS, name the site's own resources with {}.", "gpu-type"_option,
          "resources"_option);
  std::string text =
      directive(job, "#PBS -N ", "name", job.name) + directive(job, "#PBS -A ", "account", job.account) +
      directive(job, "#PBS -q ", "partition", job.partition) +
      directive(job, "#PBS -l ", "resources", fmt::format("select={}:{}:mpiprocs={}", job.nodes, chunk, job.tasks));
  if (!job.cpus_per_task) text += "#PBS -l place=scatter:excl\n";
  text += fmt::format("#PBS -l walltime={}\n#PBS -j oe\n{}", wall_time(job), preparation(job));
  // Unbound ranks divide their node's cores among themselves.
  const std::string binding =
      job.cpus_per_task ? fmt::format(":pe={} --bind-to core", *job.cpus_per_task) : " --bind-to none";
  const std::string launcher = fmt::format(R"(mpirun -n {} --hostfile "$PBS_NODEFILE" --map-by ppr:{}:node{} \)"
                                           "\n  ",
                                           job.nodes * job.tasks, job.tasks, binding);
  const std::string launch = (job.starts_own_tasks ? "" : launcher) + shell_words(job.command);
  if (job.status_file.empty()) return text + launch + '\n';
  text += fmt::format(
      "{} &\nlauncher=$!\n\n"
      "# PBS gives no warning of the time limit. Open MPI's mpirun passes this one on to the ranks.\n"
      "(sleep $(({} - SECONDS)) && kill -USR1 \"$launcher\") >/dev/null 2>&1 &\ntimer=$!\n"
      "trap 'pkill -P \"$timer\" || true' EXIT\nwait \"$launcher\"\n",
      launch, 60 * job.minutes - job.warning);
  return text + if_paused(job, R"(qsub "$0")");
}

}  // namespace

std::vector<OptionGroup> job_options(JobOptions& job) {
  constexpr Limits<Index> count{1, 1'000'000};
  return {{"Queue",
           {choice("scheduler", job.scheduler, {"slurm", "pbs"}, "The batch system"),
            text("name", "NAME", job.name, "The job's"), text("account", "NAME", job.account, "That pays"),
            text("partition", "NAME", job.partition, "Or PBS's queue"),
            text("time", "H:MM:SS", job.time, "The limit of one turn in the queue"),
            number("warning", "SECONDS", job.warning, Limits<Index>{1, 65535},
                   "So long before it, training saves and is queued again")}},
          {"Nodes",
           {number("nodes", "N", job.nodes, count, "How many"),
            number("gpus-per-node", "N", job.gpus_per_node, Limits<Index>{0, 1024}, "Each gets one task"),
            text("gpu-type", "NAME", job.gpu_type, "Slurm's name for them"),
            number("tasks-per-node", "N", job.tasks_per_node, count, "Without GPUs. Default: 1"),
            number("cpus-per-task", "N", job.cpus_per_task, count,
                   "The cores that each task is bound to. Default: 4 with GPUs, or else its share of a whole node"),
            text("resources", "TEXT", job.resources, "Slurm's constraint, or PBS's in place of ncpus and ngpus"),
            text("mpi", "NAME", job.mpi, "For srun --mpi, or 'default' for the site's"),
            names("modules", "NAME...", job.modules, "To load first")}}};
}

std::string job_script(const JobOptions& options) {
  const Job job = resolve_job(options);
  return "#!/bin/bash -l\n" + (job.scheduler == "slurm" ? slurm_script(job) : pbs_script(job));
}

}  // namespace whorl::workflows
