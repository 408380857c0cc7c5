#include <whorl/kernels/pad/axis.h>
#include <whorl/kernels/cuda/resample.cuh>

namespace whorl::kernels::pad {
namespace {

using namespace cuda;

Resampling<Axis> forward(const Forward& args) { return {axes(args.edges, args.x, args.y), args.x, args.y}; }

Resampling<Transposed<Axis>> backward(const Backward& args) {
  return {transposed(axes(args.edges, args.dx, args.dy)), args.dy, args.dx};
}

const Resampler<Forward, forward> forward_rows;
const Resampler<Backward, backward> backward_rows;

}  // namespace
}  // namespace whorl::kernels::pad
