// The factories of Communicator's backends. The build links either nccl_communicator.cu or nccl_absent.cpp.
#pragma once

#include <whorl/dist/collectives/communicator.h>

namespace whorl::dist::detail {

/// If the device is a GPU, the communicator stages tensors through pinned host memory.
std::shared_ptr<Communicator> make_mpi_communicator(const Group& group, Device device, SumOptions options);
std::shared_ptr<Communicator> make_nccl_communicator(const Group& group, Device device, SumOptions options);

}  // namespace whorl::dist::detail
