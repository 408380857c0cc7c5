#include <whorl/kernels/sum/op.h>
#include <whorl/kernels/cuda/by_channel.cuh>

namespace whorl::kernels::sum {
namespace {

using namespace cuda;

struct SumKernel {
  using Args = Channels;
  static constexpr int terms = 1;
  static CellLoop loop(const Args& args) { return {.shape = args.x.shape, .ignores_channels = args.x.shape.c == 1}; }
  static StoreScaled store(const Args& args) { return {args.sums}; }

  template <class A>
  using Thread = StatelessThread<SumKernel, A>;

  template <class A>
  static __device__ void visit(const Args& args, Index i, Sums<A, terms>& sums) {
    const auto x = A::load(args.x, i);
    for (int k = 0; k < A::width; ++k) sums[0][k] += args.squared ? typename A::Sum{x[k]} * x[k] : x[k];
  }
};

const ByChannel<SumKernel> rows;

}  // namespace
}  // namespace whorl::kernels::sum
