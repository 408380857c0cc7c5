#include <whorl/kernels/bias/op.h>
#include <whorl/kernels/reference.h>

namespace whorl::kernels::bias {
namespace {

void add(const Add& args, const Context& /*context*/) {
  start_sum(args.y);
  for_each_value(args.y.shape, [&](Index sample, const Extent& cell, Index channel) {
    const double x = args.x.data != nullptr ? at(args.x, sample, cell, channel) : 0;
    at(args.y, sample, cell, channel) += x + values(args.bias)[channel];
  });
}

const Register row(reference(add));

}  // namespace
}  // namespace whorl::kernels::bias
