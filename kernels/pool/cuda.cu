#include <whorl/core/tensor.h>
#include <whorl/kernels/pool/window.h>
#include <whorl/kernels/cuda/resample.cuh>

namespace whorl::kernels::pool {
namespace {

using namespace cuda;

/// Where the window of output value `i` starts in x.
__device__ Index corner_of(Index i, const Extent& window, const Shape& x, const Shape& y) {
  const Position at = locate(i, y);
  return x.offset(at.n, at.z * window[0], at.y * window[1], at.x * window[2]) + at.c;
}

struct MaxKernel {
  using Args = Max;
  static Index run_length(const Args& args) { return args.x.shape.c; }

  template <class A>
  static __device__ void at(const Args& args, Index i) {
    const Index corner = corner_of(i, args.window, args.x.shape, args.y.shape);
    auto best = A::load(args.x, corner);
    for_each_tap(args.window, args.x.shape, [&](Index tap) {
      const auto x = A::load(args.x, corner + tap);
      best = A::each([&](int k) { return x[k] > best[k] || std::isnan(x[k]) ? x[k] : best[k]; });
    });
    A::store(args.y, i, best);
  }
};

struct MaxBackwardKernel {
  using Args = MaxBackward;
  static Index run_length(const Args& args) { return args.x.shape.c; }
  static void before(const Args& args) {
    if (!args.dx.accumulate && leaves_cells_out(args)) zero(args.dx);
  }

  template <class A>
  static __device__ void at(const Args& args, Index i) {
    const Index corner = corner_of(i, args.window, args.x.shape, args.y.shape);
    const auto best = A::load(args.y, i);
    auto unclaimed = A::load(args.dy, i);
    for_each_tap(args.window, args.x.shape, [&](Index tap) {
      const auto x = A::load(args.x, corner + tap);
      A::put(args.dx, corner + tap,
             A::each([&](int k) { return x[k] == best[k] ? std::exchange(unclaimed[k], 0.F) : 0; }));
    });
  }
};

Resampling<Axis> average(const Average& args) { return {axes(args.window, args.y), args.x, args.y}; }

Resampling<Transposed<Axis>> average_backward(const AverageBackward& args) {
  return {transposed(axes(args.window, args.dy)), args.dy, args.dx};
}

const Elementwise<MaxKernel> max_rows;
const Elementwise<MaxBackwardKernel> max_backward_rows;
const Resampler<Average, average> average_rows;
const Resampler<AverageBackward, average_backward> average_backward_rows;

}  // namespace
}  // namespace whorl::kernels::pool
