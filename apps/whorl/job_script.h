// Batch scripts. Whatever a user gives is quoted, or refused where a scheduler has no way to quote it.
#pragma once

#include <whorl/workflows/options/option.h>

namespace whorl::app {

struct Job {
  std::string scheduler = "slurm";
  std::string name = "whorl";
  std::string account;
  std::string partition;
  Index minutes = 0;
  Index warning_seconds = 120;

  Index nodes = 1;
  Index gpus_per_node = 0;
  std::string gpu_type;
  Index tasks_per_node = 1;
  std::optional<Index> cpus_per_task;
  std::string resources;
  std::string mpi = "pmix";
  Words modules;

  std::string folder;  ///< In which it runs.
  Words command;
  std::string status_file;        ///< Of a training run, which is then paused before the time limit and queued again.
  bool starts_own_tasks = false;  ///< The command is one process, which no launcher starts.

  std::string script() const;
};

/// "90" minutes, "1:30:00" or "2-12:00:00", rounded up to whole minutes.
Index parse_minutes(const std::string& time);

}  // namespace whorl::app
