// The kinds of Communicator. NCCL is a link-time choice between nccl_communicator.cu and nccl_absent.cpp.
#pragma once

#include <whorl/dist/collectives/communicator.h>

namespace whorl::dist::detail {

/// Stages through pinned memory if the device is a GPU.
std::shared_ptr<Communicator> make_mpi_communicator(const Group& group, Device device, SumOptions options);
std::shared_ptr<Communicator> make_nccl_communicator(const Group& group, Device device, SumOptions options);

}  // namespace whorl::dist::detail
