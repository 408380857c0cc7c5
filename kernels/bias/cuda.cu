#include <whorl/kernels/bias/op.h>
#include <whorl/kernels/cuda/by_channel.cuh>

namespace whorl::kernels::bias {
namespace {

using namespace cuda;

struct AddKernel {
  using Args = Add;
  static constexpr int terms = 0;
  static CellLoop loop(const Args& args) { return {args.y.shape}; }

  template <class A>
  struct Thread {
    __device__ Thread(const Args& args, Index /*set*/, Index channel) : bias(A::Wide::load(args.bias, channel)) {}

    __device__ void visit(const Args& args, Index /*cell*/, Index i, Sums<A, terms>& /*sums*/) const {
      auto y = bias;
      if (args.x.present()) A::add(y, A::load(args.x, i));
      A::put(args.y, i, y);
    }

    A::Values bias;
  };
};

const ByChannel<AddKernel> rows;

}  // namespace
}  // namespace whorl::kernels::bias
