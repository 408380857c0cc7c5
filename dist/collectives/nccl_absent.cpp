// Stands in for nccl_communicator.cu in a build without CUDA.
#include <whorl/core/error.h>
#include <whorl/dist/collectives/backends.h>

namespace whorl::dist::detail {

std::shared_ptr<Communicator> make_nccl_communicator(const Group& /*group*/, Device /*device*/,
                                                     SumOptions /*options*/) {
  throw Error("This Whorl was built without NCCL.");
}

}  // namespace whorl::dist::detail
