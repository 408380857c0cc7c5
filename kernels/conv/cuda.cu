// Direct convolution for any shape. It runs where cuDNN has no engine, and is the tuner's baseline for correctness.
//
// A thread keeps a few channels in registers, so that each value it reads feeds several products.
#include <whorl/core/bfloat16.h>
#include <whorl/kernels/conv/op.h>
#include <whorl/kernels/cuda/indexing.cuh>

namespace whorl::kernels::conv {
namespace {

using namespace cuda;

constexpr int channel_block = 4;
using Sums = std::array<float, channel_block>;

/// Returns the shape with its channels counted in blocks.
constexpr Shape in_blocks(const Shape& shape) { return shape.with_channels(divide_up(shape.c, channel_block)); }

/// Returns a channel of a thread's block. Past the last channel it returns the last, whose duplicate sum is dropped.
__device__ Index channel_of(Index block, int lane, Index channels) {
  const Index channel = block * channel_block + lane;
  return channel < channels ? channel : channels - 1;
}

template <class T>
__device__ void store(const Sums& sums, const Position& at, const Output& out) {
  T* cell = out.as<T>() + out.shape.offset(at.n, at.z, at.y, at.x);
  for (int lane = 0; lane < channel_block; ++lane) {
    const Index channel = at.c * channel_block + lane;
    if (channel < out.shape.c) put(cell[channel], sums[lane], out.accumulate);
  }
}

/// The taps along one axis that land inside the input. Tap `tap + i * tap_step` reads cell `cell + i * cell_step`.
struct Taps {
  Index tap;
  Index cell;
  Index count;
  Index tap_step;
  Index cell_step;
};

constexpr Index smaller(Index a, Index b) { return a < b ? a : b; }

__device__ Taps taps_of_output(const Window& window, int axis, Index output, const Shape& w, const Shape& x) {
  const Index corner = output * window.stride[axis] - window.padding[axis];
  const Index skipped = corner < 0 ? -corner : 0;
  const Index count = smaller(w.space()[axis], x.space()[axis] - corner) - skipped;
  return {.tap = skipped, .cell = corner + skipped, .count = count, .tap_step = 1, .cell_step = 1};
}

__device__ Taps taps_of_input(const Window& window, int axis, Index input, const Shape& w, const Shape& y) {
  const Index stride = window.stride[axis];
  const Index last_output = smaller((input + window.padding[axis]) / stride, y.space()[axis] - 1);
  const Index tap = input + window.padding[axis] - last_output * stride;
  const Index count = smaller(divide_up(w.space()[axis] - tap, stride), last_output + 1);
  return {.tap = tap, .cell = last_output, .count = count, .tap_step = stride, .cell_step = -1};
}

/// Forward reads a filter along its channels; backward-data reads one channel across the filters.
template <class T, bool Transposed>
__global__ void gather_kernel(Window window, View in, View w, Output out) {
  const Index filter_size = w.size() / w.shape.n;
  const Index in_step = Transposed ? filter_size : 1;
  const Index out_step = Transposed ? 1 : filter_size;

  for (const Index i : each_index(in_blocks(out.shape).size())) {
    const Position at = locate(i, in_blocks(out.shape));
    const auto taps = [&](int axis, Index cell) {
      return Transposed ? taps_of_input(window, axis, cell, w.shape, in.shape)
                        : taps_of_output(window, axis, cell, w.shape, in.shape);
    };
    const Taps z = taps(0, at.z);
    const Taps y = taps(1, at.y);
    const Taps x = taps(2, at.x);

    Sums sums{};
    for (Index a = 0; a < z.count; ++a) {
      for (Index b = 0; b < y.count; ++b) {
        for (Index c = 0; c < x.count; ++c) {
          const T* cell = in.as<T>() + in.shape.offset(at.n, z.cell + a * z.cell_step, y.cell + b * y.cell_step,
                                                       x.cell + c * x.cell_step);
          const T* tap =
              w.as<T>() + w.shape.offset(0, z.tap + a * z.tap_step, y.tap + b * y.tap_step, x.tap + c * x.tap_step);
          for (Index channel = 0; channel < in.shape.c; ++channel) {
            for (int lane = 0; lane < channel_block; ++lane) {
              sums[lane] += cell[channel] * tap[channel * in_step + channel_of(at.c, lane, out.shape.c) * out_step];
            }
          }
        }
      }
    }
    store<T>(sums, at, out);
  }
}

/// There are too few weights to fill a device, so the rows of dy are split into slices with partial sums (split-K).
Index slices_for(const BackwardWeights& args) {
  const Index rows = args.dy.shape.cells() / args.dy.shape.w;
  const Index threads = Index{grid_size(rows * args.dw.size(), args.x.device)} * block_size;
  return std::clamp<Index>(threads * channel_block / args.dw.size(), 1, rows);
}

/// A thread sums one value of the window, for a block of filters, over one slice.
template <class T>
__global__ void weight_slices_kernel(BackwardWeights args, Index slices, float* partials) {
  const Shape x = args.x.shape;
  const Shape y = args.dy.shape;
  const Extent stride = args.window.stride;
  const Extent padding = args.window.padding;
  const Shape blocks = args.dw.shape.with_samples(divide_up(y.c, channel_block));

  for (const Index i : each_index(slices * blocks.size())) {
    const Index slice = i / blocks.size();
    const Position tap = locate(i % blocks.size(), blocks);
    Sums sums{};
    for (Index row = slice; row < y.n * y.d * y.h; row += slices) {
      const Index in_z = row / y.h % y.d * stride[0] - padding[0] + tap.z;
      const Index in_y = row % y.h * stride[1] - padding[1] + tap.y;
      if (in_z < 0 || in_z >= x.d || in_y < 0 || in_y >= x.h) continue;
      const T* inputs = args.x.as<T>() + x.offset(row / (y.d * y.h), in_z, in_y, 0) + tap.c;
      Sums of_row{};  // short sums round less
      for (Index column = 0; column < y.w; ++column) {
        const Index in_x = column * stride[2] - padding[2] + tap.x;
        if (in_x < 0 || in_x >= x.w) continue;
        const T* dy = args.dy.as<T>() + (row * y.w + column) * y.c;
        for (int lane = 0; lane < channel_block; ++lane)
          of_row[lane] += inputs[in_x * x.c] * dy[channel_of(tap.n, lane, y.c)];
      }
      for (int lane = 0; lane < channel_block; ++lane) sums[lane] += of_row[lane];
    }
    for (int lane = 0; lane < channel_block; ++lane) {
      const Index filter = tap.n * channel_block + lane;
      if (filter < y.c)
        partials[slice * args.dw.size() + blocks.offset(filter, tap.z, tap.y, tap.x) + tap.c] = sums[lane];
    }
  }
}

__global__ void add_slices_kernel(const float* partials, Index slices, Output dw) {
  for (const Index i : each_index(dw.size())) {
    double sum = 0;
    for (Index slice = 0; slice < slices; ++slice) sum += partials[slice * dw.size() + i];
    put(dw.as()[i], static_cast<float>(sum), dw.accumulate);
  }
}

void forward(const Forward& args, const Context& context) {
  const auto kernel = args.x.dtype == DType::bfloat16 ? gather_kernel<Bfloat16, false> : gather_kernel<float, false>;
  launch_over(in_blocks(args.y.shape).size(), kernel, context.stream, args.window, args.x, args.w, args.y);
}

void backward_data(const BackwardData& args, const Context& context) {
  const auto kernel = args.dy.dtype == DType::bfloat16 ? gather_kernel<Bfloat16, true> : gather_kernel<float, true>;
  launch_over(in_blocks(args.dx.shape).size(), kernel, context.stream, args.window, args.dy, args.w, args.dx);
}

void backward_weights(const BackwardWeights& args, const Context& context) {
  const Index slices = slices_for(args);
  auto* partials = static_cast<float*>(context.scratch);
  const auto kernel = args.x.dtype == DType::bfloat16 ? weight_slices_kernel<Bfloat16> : weight_slices_kernel<float>;
  launch_over(divide_up(slices * args.dw.size(), channel_block), kernel, context.stream, args, slices, partials);
  launch_over(args.dw.size(), add_slices_kernel, context.stream, partials, slices, args.dw);
}

std::size_t slices_bytes(const BackwardWeights& args) { return slices_for(args) * args.dw.bytes(); }

const Register<Forward> forward_row({.name = "direct", .target = Target::cuda, .run = forward, .role = Role::baseline});
const Register<BackwardData> backward_data_row(
    {.name = "direct", .target = Target::cuda, .run = backward_data, .role = Role::baseline});
const Register<BackwardWeights> backward_weights_row({.name = "direct",
                                                      .target = Target::cuda,
                                                      .run = backward_weights,
                                                      .scratch_bytes = slices_bytes,
                                                      .role = Role::baseline});

}  // namespace
}  // namespace whorl::kernels::conv
