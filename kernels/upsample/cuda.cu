#include <whorl/kernels/upsample/axis.h>
#include <whorl/kernels/cuda/resample.cuh>

namespace whorl::kernels::upsample {
namespace {

void forward(const Forward& args, const Context& context) {
  cuda::resample(axes(args.method, args.x, args.y), args.x, args.y, context.stream);
}

void backward(const Backward& args, const Context& context) {
  cuda::resample(transposed(axes(args.method, args.dx, args.dy)), args.dy, args.dx, context.stream);
}

const Register<Forward> forward_row({.name = "gather", .target = Target::cuda, .run = forward});
const Register<Backward> backward_row({.name = "gather", .target = Target::cuda, .run = backward});

}  // namespace
}  // namespace whorl::kernels::upsample
