#include <whorl/core/error.h>
#include <whorl/dist/collectives/routes.h>

namespace whorl::dist::detail {

std::shared_ptr<Communicator> make_nccl_communicator(const Group& /*group*/, Device /*device*/,
                                                     SumOptions /*options*/) {
  throw Error("This Whorl was built without NCCL.");
}

}  // namespace whorl::dist::detail
