#include <whorl/kernels/batch/op.h>
#include <whorl/kernels/cuda/elementwise.cuh>

#include <cmath>

namespace whorl::kernels::batch {
namespace {

using namespace cuda;

__device__ bool has_axis(std::uint32_t axes, int axis) { return (axes >> axis & 1U) != 0; }

__device__ float within(float farthest, float value) { return value > farthest || value < -farthest ? 0 : value; }

/// Increments a digit, and returns whether it wrapped around to 0.
__device__ bool carries(Index& digit, Index base) {
  digit = digit + 1 < base ? digit + 1 : 0;
  return digit == 0;
}

/// Returns the stored cell for position `cell` in a crop of this `length`.
__device__ int stored_cell(const Placement& box, int axis, Index cell, Index length, bool reflects) {
  const int size = box.size[axis];
  const int along = box.origin[axis] + static_cast<int>(has_axis(box.mirrored, axis) ? length - 1 - cell : cell);
  if (along >= 0 && along < size) return along;
  // A field between mirrors repeats after twice its length.
  const int period = reflects ? 2 * size : size;
  const int remainder = along % period;
  const int wrapped = remainder < 0 ? remainder + period : remainder;
  return wrapped < size ? wrapped : period - 1 - wrapped;
}

struct AssembleKernel {
  using Args = Assemble;

  template <class A>
  static __device__ void at(const Args& args, Index i) {
    const Shape& shape = args.values.shape;
    const Index channels = args.normalization.shape.c;
    const Index frames = static_cast<int>(shape.c) / static_cast<int>(channels);
    Position at = locate(i, shape);
    Index frame = static_cast<int>(at.c) / static_cast<int>(channels);
    at.c -= frame * channels;
    const auto found = A::each([&](int) {
      const Placement& box = args.placements[at.n];
      const Extent cell{at.z, at.y, at.x};
      Index place = at.c;
#pragma unroll
      for (int axis = 0; axis < 3; ++axis) {
        place = place * box.size[axis] +
                stored_cell(box, axis, cell[axis], shape.space()[axis], has_axis(args.reflecting, axis));
      }
      const auto of_channel = [&](Index row) { return args.normalization.as()[row * channels + at.c]; };
      float value = (args.store.as()[args.starts[at.n * frames + frame] + place] - of_channel(0)) / of_channel(1);
      const std::uint32_t flips = box.mirrored & static_cast<std::uint32_t>(of_channel(3));
      if (((flips ^ flips >> 1U ^ flips >> 2U) & 1U) != 0) value = of_channel(2) - value;
      if (carries(at.c, channels) && carries(frame, frames) && carries(at.x, shape.w) && carries(at.y, shape.h) &&
          carries(at.z, shape.d))
        ++at.n;
      return within(args.farthest, value);
    });
    const auto values = A::each([&](int k) { return std::isnan(found[k]) ? 0 : found[k]; });
    A::Wide::store(args.values, i, values);
    if constexpr (A::is_narrow) A::store(args.rounded, i, values);
    if (args.mask.present())
      A::Wide::store(args.mask, i, A::each([&](int k) { return std::isnan(found[k]) ? 0.0F : 1.0F; }));
  }
};

__global__ void filter_kernel(const __grid_constant__ Filter args, Index step, Index before, Index after) {
  for (const Index i : each_index(args.y.size())) {
    const float* from = args.x.as() + i / after * before + i % after;
    float sum = 0;
    for (Index tap = 0; tap < args.weights.shape.c; ++tap) sum += args.weights.as()[tap] * from[tap * step];
    if (args.mask.present()) sum = args.mask.as()[i] != 0 ? sum / args.divisor.as()[i] : 0;
    args.y.as()[i] = within(args.farthest, sum);
  }
}

void filter(const Filter& args, const Context& context) {
  Index step = args.y.shape.c;
  for (int axis = args.axis + 1; axis < 3; ++axis) step *= args.y.shape.space()[axis];
  launch_over(args.y.size(), filter_kernel, context.stream, args, step, args.x.shape.space()[args.axis] * step,
              args.y.shape.space()[args.axis] * step);
}

/// A thread writes one cell's two numbers for one axis.
__global__ void metric_kernel(const __grid_constant__ Metric args) {
  const Shape shape = args.metric.shape.with_channels(args.metric.shape.c / 2);
  for (const Index i : each_index(shape.size())) {
    const Position at = locate(i, shape);
    const Placement& box = args.placements[at.n];
    const int axis = static_cast<int>(at.c + 3 - shape.c);
    const auto of_axis = [&](Index z, Index y, Index x) {
      if (axis == 0) return z;
      return axis == 1 ? y : x;
    };
    const Index cell = of_axis(at.z, at.y, at.x);
    const int stored = stored_cell(box, axis, cell, of_axis(shape.d, shape.h, shape.w), /*reflects=*/false);

    const float* gaps = args.store.as() + args.starts[at.n] + of_axis(0, box.size[0], box.size[0] + box.size[1]);
    const float below = gaps[stored > 0 ? stored - 1 : box.size[axis] - 1];
    const float above = gaps[stored];
    float before = has_axis(box.mirrored, axis) ? above : below;
    float after = has_axis(box.mirrored, axis) ? below : above;
    if (cell == args.first_cell[axis]) before = 0;
    if (cell == args.last_cell[axis]) after = 0;
    const auto inverse = [](float distance) { return distance != 0 ? 1 / distance : 0; };
    args.metric.as()[2 * i] = inverse(after);
    args.metric.as()[2 * i + 1] = inverse(before + after);
  }
}

void metric(const Metric& args, const Context& context) {
  launch_over(args.metric.size() / 2, metric_kernel, context.stream, args);
}

const Elementwise<AssembleKernel> assemble_rows;
const Register<Filter> filter_row({.name = "scalar", .target = Target::cuda, .run = filter});
const Register<Metric> metric_row({.name = "scalar", .target = Target::cuda, .run = metric});

}  // namespace
}  // namespace whorl::kernels::batch
