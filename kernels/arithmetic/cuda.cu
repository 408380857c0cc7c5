#include <whorl/kernels/arithmetic/op.h>
#include <whorl/kernels/cuda/elementwise.cuh>

namespace whorl::kernels::arithmetic {
namespace {

using namespace cuda;

__global__ void combine_kernel(Combine args) {
  for (const Index i : each_index(args.y.size())) {
    const float a = args.a.as()[i];
    const float b = args.b.as()[i];
    put(args.y.as()[i], args.operation == Operation::add ? a + b : a * b, args.y.accumulate);
  }
}

__global__ void scale_kernel(Scale args) {
  for (const Index i : each_index(args.y.size())) put(args.y.as()[i], args.factor * args.x.as()[i], args.y.accumulate);
}

__global__ void fill_kernel(Fill args) {
  for (const Index i : each_index(args.y.size())) put(args.y.as()[i], args.value, args.y.accumulate);
}

const Register combine_row(elementwise<Combine, combine_kernel>());
const Register scale_row(elementwise<Scale, scale_kernel>());
const Register fill_row(elementwise<Fill, fill_kernel>());

}  // namespace
}  // namespace whorl::kernels::arithmetic
