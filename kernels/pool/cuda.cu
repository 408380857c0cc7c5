#include <whorl/core/tensor.h>
#include <whorl/kernels/pool/window.h>
#include <whorl/kernels/cuda/elementwise.cuh>
#include <whorl/kernels/cuda/resample.cuh>

namespace whorl::kernels::pool {
namespace {

using namespace cuda;

/// Where the window of output value `i` starts in x.
__device__ Index corner_of(Index i, const Extent& window, const Shape& x, const Shape& y) {
  const Position at = locate(i, y);
  return x.offset(at.n, at.z * window[0], at.y * window[1], at.x * window[2]) + at.c;
}

__global__ void max_kernel(Max args) {
  for (const Index i : each_index(args.y.size())) {
    const float* x = args.x.as() + corner_of(i, args.window, args.x.shape, args.y.shape);
    float best = *x;
    for_each_tap(args.window, args.x.shape, [&](Index tap) {
      if (x[tap] > best || std::isnan(x[tap])) best = x[tap];
    });
    args.y.as()[i] = best;
  }
}

__global__ void max_backward_kernel(MaxBackward args) {
  for (const Index i : each_index(args.dy.size())) {
    const Index corner = corner_of(i, args.window, args.x.shape, args.y.shape);
    const float best = args.y.as()[i];
    float unclaimed = args.dy.as()[i];
    for_each_tap(args.window, args.x.shape, [&](Index tap) {
      const bool wins = args.x.as()[corner + tap] == best;
      put(args.dx.as()[corner + tap], wins ? unclaimed : 0, args.dx.accumulate);
      if (wins) unclaimed = 0;
    });
  }
}

void max_backward(const MaxBackward& args, const Context& context) {
  if (!args.dx.accumulate && leaves_cells_out(args)) zero(args.dx);
  launch_over(args.dy.size(), max_backward_kernel, context.stream, args);
}

void average(const Average& args, const Context& context) {
  resample(axes(args.window, args.y), args.x, args.y, context.stream);
}

void average_backward(const AverageBackward& args, const Context& context) {
  resample(transposed(axes(args.window, args.dy)), args.dy, args.dx, context.stream);
}

const Register max_row(elementwise<Max, max_kernel>());
const Register<MaxBackward> max_backward_row({.name = "elementwise", .target = Target::cuda, .run = max_backward});
const Register<Average> average_row({.name = "gather", .target = Target::cuda, .run = average});
const Register<AverageBackward> average_backward_row({.name = "gather",
                                                      .target = Target::cuda,
                                                      .run = average_backward});

}  // namespace
}  // namespace whorl::kernels::pool
