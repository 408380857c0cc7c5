#include <whorl/kernels/layout/op.h>
#include <whorl/kernels/cuda/elementwise.cuh>

#include <numeric>

namespace whorl::kernels::layout {
namespace {

using namespace cuda;

struct CopyChannelsKernel {
  using Args = CopyChannels;
  static Index count(const Args& args) { return args.from.shape.cells() * args.count; }
  static Index run_length(const Args& args) {
    const Index starts = std::gcd(args.from_channel, args.to_channel);
    return std::gcd(std::gcd(args.count, starts), std::gcd(args.from.shape.c, args.to.shape.c));
  }

  template <class A>
  static __device__ void at(const Args& args, Index i) {
    const Index cell = i / args.count;
    const Index channel = i % args.count;
    A::put(args.to, cell * args.to.shape.c + args.to_channel + channel,
           A::load(args.from, cell * args.from.shape.c + args.from_channel + channel));
  }
};

struct TransposeKernel {
  using Args = Transpose;

  template <class A>
  static __device__ void at(const Args& args, Index i) {
    const Index within = i % (args.rows * args.columns);
    A::put(args.y, i, A::load(args.x, i - within + within % args.rows * args.columns + within / args.rows));
  }
};

const Elementwise<CopyChannelsKernel> copy_channels_rows;
const Register transpose_row(scalar<TransposeKernel>());

}  // namespace
}  // namespace whorl::kernels::layout
