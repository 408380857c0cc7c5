#include <whorl/kernels/reduce/op.h>
#include <whorl/kernels/reference.h>

namespace whorl::kernels::reduce {
namespace {

void reduce_exactly(const Along& args, const Context& /*context*/) {
  const auto y = start_sum(args.y);
  for (Index i = 0; i < args.y.size(); ++i) {
    double result = args.neutral();
    for (Index k = 0; k < args.length; ++k)
      result = args.combine(result, values(args.x)[(i / args.inner * args.length + k) * args.inner + i % args.inner]);
    y[i] += args.scale * result;
  }
}

const Register row(reference(reduce_exactly));

}  // namespace
}  // namespace whorl::kernels::reduce
