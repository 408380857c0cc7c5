#include <whorl/kernels/cpu/resample.h>
#include <whorl/kernels/upsample/axis.h>

namespace whorl::kernels::upsample {
namespace {

void forward(const Forward& args, const Context& /*context*/) {
  cpu::resample(axes(args.method, args.cutout, args.x.shape, args.y.shape), args.x, args.y);
}

void backward(const Backward& args, const Context& /*context*/) {
  cpu::resample(transposed(axes(args.method, args.cutout, args.dx.shape, args.dy.shape)), args.dy, args.dx);
}

const Register<Forward> forward_row({.name = "separable", .run = forward});
const Register<Backward> backward_row({.name = "separable", .run = backward});

}  // namespace
}  // namespace whorl::kernels::upsample
