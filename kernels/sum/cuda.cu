#include <whorl/kernels/sum/op.h>
#include <whorl/kernels/cuda/channel_sums.cuh>

namespace whorl::kernels::sum {
namespace {

using namespace cuda;

struct Summand {
  const float* x;
  bool squared;

  __device__ std::array<double, 1> operator()(Index i, Index /*set*/, Index /*channel*/) const {
    const double value = x[i];
    return {squared ? value * value : value};
  }
};

SumLayout layout(const Channels& args) { return SumLayout::of(args.x, 1, args.x.shape.c, 1); }

void channels(const Channels& args, const Context& context) {
  sum_by_channel<1>(layout(args), Summand{.x = args.x.as(), .squared = args.squared}, StoreScaled{args.sums}, context);
}

const Register row(two_stage<Channels, channels, layout>());

}  // namespace
}  // namespace whorl::kernels::sum
