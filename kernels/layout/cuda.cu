#include <whorl/kernels/layout/op.h>
#include <whorl/kernels/cuda/elementwise.cuh>

namespace whorl::kernels::layout {
namespace {

using namespace cuda;

__global__ void copy_channels_kernel(CopyChannels args) {
  for (const Index i : each_index(args.from.shape.cells() * args.count)) {
    const Index cell = i / args.count;
    const Index channel = i % args.count;
    put(args.to.as()[cell * args.to.shape.c + args.to_channel + channel],
        args.from.as()[cell * args.from.shape.c + args.from_channel + channel], args.to.accumulate);
  }
}

__global__ void transpose_kernel(Transpose args) {
  for (const Index i : each_index(args.y.size())) {
    const Index within = i % (args.rows * args.columns);
    put(args.y.as()[i], args.x.as()[i - within + within % args.rows * args.columns + within / args.rows],
        args.y.accumulate);
  }
}

const Register copy_channels_row(elementwise<CopyChannels, copy_channels_kernel>());
const Register transpose_row(elementwise<Transpose, transpose_kernel>());

}  // namespace
}  // namespace whorl::kernels::layout
