#include <whorl/kernels/reference.h>
#include <whorl/kernels/strided/op.h>

namespace whorl::kernels::strided {
namespace {

void copy_exactly(const Copy& args, const Context& /*context*/) {
  for (Index i = 0; i < args.subject().size(); ++i) {
    const Index position = args.layout.position_of(i);
    double& to = values(args.to)[args.scatters ? position : i];
    to = values(args.from)[args.scatters ? i : position] + (args.to.accumulate ? to : 0);
  }
}

const Register row(reference(copy_exactly));

}  // namespace
}  // namespace whorl::kernels::strided
