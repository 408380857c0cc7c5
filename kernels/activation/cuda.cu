#include <whorl/kernels/activation/op.h>
#include <whorl/kernels/cuda/elementwise.cuh>

namespace whorl::kernels::activation {
namespace {

using namespace cuda;

__device__ float logistic(float x) { return 1 / (1 + expf(-x)); }

__device__ float value(Function function, float x) {
  switch (function.kind) {
    case Kind::relu: return x < 0 ? 0 : x;
    case Kind::leaky_relu: return x < 0 ? function.slope * x : x;
    case Kind::silu: return x * logistic(x);
    case Kind::tanh: return tanhf(x);
    case Kind::sigmoid: break;
  }
  return logistic(x);
}

__device__ float derivative(Function function, float saved) {
  switch (function.kind) {
    case Kind::relu: return saved > 0 ? 1 : 0;
    case Kind::leaky_relu: return saved > 0 ? 1 : function.slope;
    case Kind::silu: return logistic(saved) * (1 + saved * (1 - logistic(saved)));
    case Kind::tanh: return 1 - saved * saved;
    case Kind::sigmoid: break;
  }
  return saved * (1 - saved);
}

__global__ void forward_kernel(Forward args) {
  for (const Index i : each_index(args.x.size())) args.y.as()[i] = value(args.function, args.x.as()[i]);
}

__global__ void backward_kernel(Backward args) {
  for (const Index i : each_index(args.dy.size())) {
    put(args.dx.as()[i], args.dy.as()[i] * derivative(args.function, args.saved.as()[i]), args.dx.accumulate);
  }
}

const Register forward_row(elementwise<Forward, forward_kernel>());
const Register backward_row(elementwise<Backward, backward_kernel>());

}  // namespace
}  // namespace whorl::kernels::activation
