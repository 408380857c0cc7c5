#include <whorl/kernels/activation/functions.cuh>
#include <whorl/kernels/cuda/elementwise.cuh>

namespace whorl::kernels::activation {
namespace {

using namespace cuda;

struct ForwardKernel {
  using Args = Forward;

  template <class A>
  static __device__ void at(const Args& args, Index i) {
    A::store(args.y, i, activate<A>(args.function, A::load(args.x, i)));
  }
};

struct BackwardKernel {
  using Args = Backward;

  template <class A>
  static __device__ void at(const Args& args, Index i) {
    A::put(args.dx, i, backprop<A>(args.function, A::load(args.saved, i), A::load(args.dy, i)));
  }
};

const Elementwise<ForwardKernel> forward_rows;
const Elementwise<BackwardKernel> backward_rows;

}  // namespace
}  // namespace whorl::kernels::activation
