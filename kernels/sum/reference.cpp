#include <whorl/kernels/reference.h>
#include <whorl/kernels/sum/op.h>

namespace whorl::kernels::sum {
namespace {

void channels(const Channels& args, const Context& /*context*/) {
  const auto sums = start_sum(args.sums);
  for_each_value(args.x.shape, [&](Index sample, const Extent& cell, Index channel) {
    const double x = at(args.x, sample, cell, channel);
    sums[channel] += args.squared ? x * x : x;
  });
}

const Register row(reference(channels));

}  // namespace
}  // namespace whorl::kernels::sum
