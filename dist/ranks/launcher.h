// What the environment says of how this process was started.
#pragma once

namespace whorl::dist::detail {

/// Without a launcher MPI is left alone: starting it takes a second, and fails on some login nodes.
bool has_mpi_launcher();

/// Refuses a launcher that started another number of tasks. Each would train alone, and all would write one folder.
void require_launched(int ranks);

}  // namespace whorl::dist::detail
