#include <whorl/kernels/bias/op.h>
#include <whorl/kernels/cuda/elementwise.cuh>

namespace whorl::kernels::bias {
namespace {

using namespace cuda;

__global__ void add_kernel(Add args) {
  for (const Index i : each_index(args.y.size())) {
    const float x = args.x.data != nullptr ? args.x.as()[i] : 0;
    put(args.y.as()[i], x + args.bias.as()[i % args.y.shape.c], args.y.accumulate);
  }
}

const Register row(elementwise<Add, add_kernel>());

}  // namespace
}  // namespace whorl::kernels::bias
