#include <whorl/kernels/fused/op.h>
#include <whorl/kernels/activation/functions.cuh>
#include <whorl/kernels/norm/channels.cuh>

namespace whorl::kernels::fused {
namespace {

using namespace cuda;

struct FinishKernel {
  using Args = Finish;
  static constexpr int terms = 2;
  static CellLoop loop(const Args& args) {
    const bool wants_sums = args.sums.present();
    return {.shape = args.x.shape,
            .wants_sums = wants_sums,
            .ignores_channels = !wants_sums && !args.epilogue.bias.present()};
  }
  static norm::StoreSums store(const Args& args) { return {args.sums, args.x.shape, 1}; }

  template <class A>
  struct Thread {
    __device__ Thread(const Args& args, Index /*set*/, Index channel) {
      if (args.epilogue.bias.present()) bias = A::Wide::load(args.epilogue.bias, channel);
    }

    __device__ void visit(const Args& args, Index /*cell*/, Index i, Sums<A, terms>& sums) const {
      auto y = A::load(args.x, i);
      if (args.epilogue.residual.present()) A::add(y, A::load(args.epilogue.residual, i));
      A::add(y, bias);
      y = A::rounded(activation::activate<A>(args.epilogue.function, y));
      A::store(args.y, i, y);
      norm::add_powers<A>(sums, y);
    }

    A::Values bias{};
  };
};

struct FinishBackwardKernel {
  using Args = FinishBackward;
  static constexpr int terms = 1;
  static CellLoop loop(const Args& args) {
    return {.shape = args.dy.shape,
            .wants_sums = args.dbias.present(),
            .ignores_channels = !args.dbias.present() || args.dy.shape.c == 1};
  }
  static StoreScaled store(const Args& args) { return {args.dbias}; }

  template <class A>
  using Thread = StatelessThread<FinishBackwardKernel, A>;

  template <class A>
  static __device__ void visit(const Args& args, Index i, Sums<A, terms>& sums) {
    const auto dx = activation::backprop<A>(args.function, A::load(args.y, i), A::load(args.dy, i));
    A::store(args.dx, i, dx);
    for (int k = 0; k < A::width; ++k) sums[0][k] += dx[k];
  }
};

const ByChannel<FinishKernel> finish_rows;
const ByChannel<FinishBackwardKernel> backward_rows;

}  // namespace
}  // namespace whorl::kernels::fused
