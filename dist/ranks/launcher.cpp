#include <whorl/core/check.h>
#include <whorl/dist/ranks/launcher.h>

#include <algorithm>
#include <array>
#include <cstdlib>

namespace whorl::dist::detail {
namespace {

bool is_set(const char* variable) { return std::getenv(variable) != nullptr; }

/// Returns the environment variable that holds the innermost launcher's task count, or null.
const char* task_count_variable() {
  // Under mpirun, Slurm's counts are those of mpirun's own helpers.
  for (const char* variable : {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE"}) {
    if (is_set(variable)) return variable;
  }
  // A shell from srun --pty runs in its first task alone.
  const char* task = std::getenv("SLURM_PROCID");
  if (is_set("SLURM_PTY_PORT") && task != nullptr && task == std::string("0")) return nullptr;
  if (is_set("SLURM_STEP_NUM_TASKS")) return "SLURM_STEP_NUM_TASKS";
  // A batch script or salloc's shell is in a job but in no step: there the count is what srun would start.
  const bool outside_steps = is_set("SLURM_JOB_ID") && !is_set("SLURM_STEP_ID");
  return is_set("SLURM_PROCID") && is_set("SLURM_NTASKS") && !outside_steps ? "SLURM_NTASKS" : nullptr;
}

}  // namespace

bool has_mpi_launcher() {
  // The first answer stands, since another library's MPI_Init sets these variables too.
  static const bool has = std::ranges::any_of(std::array{"OMPI_COMM_WORLD_SIZE", "PMIX_RANK", "PMI_RANK"}, is_set);
  return has;
}

void require_launched(int ranks) {
  const char* variable = task_count_variable();
  const char* tasks = variable != nullptr ? std::getenv(variable) : nullptr;
  if (tasks == nullptr || tasks == std::to_string(ranks)) return;
  fail<InputError>(
      "The launcher started {} tasks ({}), but MPI sees {}, so they would not work together. Use the mpirun of the MPI "
      "that Whorl was built with, or srun --mpi=pmix; srun --mpi=list shows the choices.",
      tasks, variable, ranks);
}

}  // namespace whorl::dist::detail
