#include <whorl/kernels/fourier/op.h>
#include <whorl/kernels/cuda/elementwise.cuh>

namespace whorl::kernels::fourier {
namespace {

using namespace cuda;

struct BasisKernel {
  using Args = Basis;

  template <class A>
  static __device__ void at(const Args& args, Index i) {
    A::store(args.matrix, i, {args.entry<float>(i)});
  }
};

const Register basis_row(scalar<BasisKernel>());

}  // namespace
}  // namespace whorl::kernels::fourier
