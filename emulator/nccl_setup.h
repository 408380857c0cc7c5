// Bootstraps an NCCL communicator: its members find each other in MPI_COMM_WORLD, without the other ranks taking part.
#pragma once

#include <mpi.h>
#include <nccl.h>

#include <optional>

namespace whorl::emulator {

/// The process that makes an id must be among the processes that join with it.
ncclUniqueId make_unique_id();

/// Returns an MPI communicator of the members in the order of their NCCL ranks, or nothing if NCCL would refuse them.
std::optional<MPI_Comm> join(const ncclUniqueId& id, int size, int rank, int gpu);

}  // namespace whorl::emulator
