// Writes Slurm and PBS batch scripts. A user's text is quoted, or refused where the scheduler cannot quote it.
#pragma once

#include <whorl/workflows/options/option.h>

namespace whorl::workflows {

struct JobOptions {
  /// A run that the script pauses before the time limit, and queues again.
  struct Run {
    std::string folder;
    bool overwrite = false;  ///< The command would replace the run, which is refused.
    Index split_domain = 1;  ///< The number of tasks must be a multiple of this.
  };

  std::string scheduler = "slurm";  ///< Or "pbs".
  std::string name = "whorl";
  std::string account;
  std::string partition;
  std::string time = "1:00:00";  ///< The limit of one turn in the queue: "90" minutes, "1:30:00" or "2-12:00:00".
  Index warning = 120;           ///< A run is paused so many seconds before the limit.

  Index nodes = 1;
  Index gpus_per_node = 0;
  std::string gpu_type;
  std::optional<Index> tasks_per_node;  ///< Default: one for each GPU, or 1.
  std::optional<Index> cpus_per_task;
  std::string resources;
  std::string mpi = "pmix";
  Words modules;

  Words command;  ///< The program's path and its arguments. It runs in the present working directory.
  std::optional<Run> run;
  bool starts_own_tasks = false;  ///< The command is one process, so the script uses no srun or mpirun.
};

/// Returns the tables of the options from `scheduler` to `modules`. They refer to `job`.
std::vector<OptionGroup> job_options(JobOptions& job);

/// Returns the script's text. Refuses options that do not go together.
std::string job_script(const JobOptions& options);

}  // namespace whorl::workflows
