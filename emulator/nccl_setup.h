// How the members of an NCCL communicator find each other in MPI_COMM_WORLD, when no other rank takes part.
#pragma once

#include <mpi.h>
#include <nccl.h>

#include <optional>

namespace whorl::emulator {

/// The process that makes an id must be among those that join with it.
ncclUniqueId make_unique_id();

/// The members in the order of their NCCL ranks, or nothing if they do not make a valid communicator.
std::optional<MPI_Comm> join(const ncclUniqueId& id, int size, int rank, int gpu);

}  // namespace whorl::emulator
