#include <whorl/kernels/upsample/axis.h>
#include <whorl/kernels/cuda/resample.cuh>

namespace whorl::kernels::upsample {
namespace {

using namespace cuda;

Resampling<Axis> forward(const Forward& args) {
  return {axes(args.method, args.cutout, args.x.shape, args.y.shape), args.x, args.y};
}

Resampling<Transposed<Axis>> backward(const Backward& args) {
  return {transposed(axes(args.method, args.cutout, args.dx.shape, args.dy.shape)), args.dy, args.dx};
}

const Resampler<Forward, forward> forward_rows;
const Resampler<Backward, backward> backward_rows;

}  // namespace
}  // namespace whorl::kernels::upsample
