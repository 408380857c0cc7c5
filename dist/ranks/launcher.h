// Detects from the environment whether mpirun or srun started this process.
#pragma once

namespace whorl::dist::detail {

/// Returns whether a launcher started this process. If not, Whorl skips MPI_Init, which takes a second and fails on
/// some login nodes.
bool has_mpi_launcher();

/// Throws unless the launcher started exactly `ranks` tasks. Otherwise each task would train alone, and all would write
/// to one folder.
void require_launched(int ranks);

}  // namespace whorl::dist::detail
