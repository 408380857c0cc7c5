#include <whorl/kernels/pad/axis.h>
#include <whorl/kernels/cuda/resample.cuh>

namespace whorl::kernels::pad {
namespace {

void forward(const Forward& args, const Context& context) {
  cuda::resample(axes(args.edges, args.x, args.y), args.x, args.y, context.stream);
}

void backward(const Backward& args, const Context& context) {
  cuda::resample(transposed(axes(args.edges, args.dx, args.dy)), args.dy, args.dx, context.stream);
}

const Register<Forward> forward_row({.name = "gather", .target = Target::cuda, .run = forward});
const Register<Backward> backward_row({.name = "gather", .target = Target::cuda, .run = backward});

}  // namespace
}  // namespace whorl::kernels::pad
