// One convolution three times: from global memory, from a tile in shared memory, and on the tensor cores.
#include <whorl/kernels/conv/op.h>
#include <whorl/kernels/host_device.h>
#include <whorl/kernels/cuda/ptx.cuh>

using namespace whorl;
using namespace whorl::kernels;
using namespace whorl::kernels::cuda;
using conv::Forward;

namespace {

// Rung 1: a thread for each value of y.

__global__ void naive_kernel(Forward args) {
  const Shape x = args.x.shape;
  const Shape w = args.w.shape;
  const Shape y = args.y.shape;
  const auto [stride, padding, tf32] = args.window;
  for (const Index i : each_index(y.size())) {
    const Index cell = i / y.c;
    const Index sample = cell / (y.d * y.h * y.w);
    const Index front = cell / (y.h * y.w) % y.d * stride[0] - padding[0];
    const Index top = cell / y.w % y.h * stride[1] - padding[1];
    const Index left = cell % y.w * stride[2] - padding[2];
    float sum = 0;
    for (Index tap = 0; tap < w.d * w.h * w.w; ++tap) {
      const Index plane = front + tap / (w.h * w.w);
      const Index row = top + tap / w.w % w.h;
      const Index column = left + tap % w.w;
      if (plane < 0 || plane >= x.d || row < 0 || row >= x.h || column < 0 || column >= x.w) continue;
      const float* inputs = args.x.as<float>() + x.offset(sample, plane, row, column);
      const float* weights = args.w.as<float>() + w.offset(i % y.c, 0, 0, 0) + tap * w.c;
      for (Index c = 0; c < x.c; ++c) sum += inputs[c] * weights[c];
    }
    put(args.y.as<float>()[i], sum, args.y.accumulate);
  }
}

void naive(const Forward& args, const Context& context) {
  launch_over(args.y.size(), naive_kernel, context.stream, args);
}

// Rung 2: a block for each tile of cells and group of filters, and a thread for each cell.

constexpr int tile_width = 16;
constexpr int tile_height = 8;
constexpr int filter_group = 8;
constexpr int channel_group = 8;  // the input channels in shared memory at a time

using Patch = float[channel_group][tile_height + 2][tile_width + 2];
using Weights = float[9][channel_group][filter_group];

/// Where a block's patch and weights start.
struct Corner {
  Index sample, row, column, channel, filter;
};

/// All threads load the patch and the weights, with zeros outside the tensors, so the products need no bounds checks.
__device__ void stage(const Forward& args, const Corner& corner, Patch& patch, Weights& weights) {
  const Shape x = args.x.shape;
  const int thread = static_cast<int>(threadIdx.y * tile_width + threadIdx.x);
  for (int i = thread; i < channel_group * (tile_height + 2) * (tile_width + 2); i += tile_height * tile_width) {
    const int c = i % channel_group;
    const int dx = i / channel_group % (tile_width + 2);
    const int dy = i / channel_group / (tile_width + 2);
    const Index row = corner.row + dy;
    const Index column = corner.column + dx;
    const bool inside = row >= 0 && row < x.h && column >= 0 && column < x.w && corner.channel + c < x.c;
    patch[c][dy][dx] = inside ? args.x.as<float>()[x.offset(corner.sample, 0, row, column) + corner.channel + c] : 0;
  }
  for (int i = thread; i < 9 * channel_group * filter_group; i += tile_height * tile_width) {
    const int c = i % channel_group;
    const int tap = i / channel_group % 9;
    const int k = i / channel_group / 9;
    const bool inside = corner.filter + k < args.w.shape.n && corner.channel + c < x.c;
    weights[tap][c][k] = inside ? args.w.as<float>()[((corner.filter + k) * 9 + tap) * x.c + corner.channel + c] : 0;
  }
}

__global__ void tiled_kernel(Forward args) {
  __shared__ Patch patch;
  __shared__ Weights weights;
  const Shape y = args.y.shape;
  const Index top = Index{blockIdx.y} * tile_height;
  const Index left = Index{blockIdx.x} * tile_width;
  Corner corner{.sample = blockIdx.z % y.n,
                .row = top - args.window.padding[1],
                .column = left - args.window.padding[2],
                .channel = 0,
                .filter = blockIdx.z / y.n * filter_group};

  float sums[filter_group]{};
  for (; corner.channel < args.x.shape.c; corner.channel += channel_group) {
    stage(args, corner, patch, weights);
    __syncthreads();  // the patch and the weights are complete
    for (int tap = 0; tap < 9; ++tap) {
      for (int c = 0; c < channel_group; ++c) {
        const float input = patch[c][threadIdx.y + tap / 3][threadIdx.x + tap % 3];
        for (int k = 0; k < filter_group; ++k) sums[k] += input * weights[tap][c][k];
      }
    }
    __syncthreads();  // no thread still reads them
  }

  if (top + threadIdx.y >= y.h || left + threadIdx.x >= y.w) return;
  float* cell = args.y.as<float>() + y.offset(corner.sample, 0, top + threadIdx.y, left + threadIdx.x);
  for (int k = 0; k < filter_group; ++k) {
    if (corner.filter + k < y.c) put(cell[corner.filter + k], sums[k], args.y.accumulate);
  }
}

void tiled(const Forward& args, const Context& context) {
  const Shape y = args.y.shape;
  const dim3 grid(divide_up(y.w, tile_width), divide_up(y.h, tile_height), y.n * divide_up(y.c, filter_group));
  launch(tiled_kernel, {.grid = grid, .block = dim3(tile_width, tile_height)}, context.stream, args);
}

// Rung 3: a warp for each 16 cells and 8 filters.

/// Two neighbouring bfloat16 values, as the tensor cores take them.
__device__ std::uint32_t pair_at(const View& view, Index first) { return view.as<std::uint32_t>()[first / 2]; }

/// Returns the offset in x of the cell that one tap of a cell of y reads, or -1 if the tap reads padding.
__device__ Index input_of(const Forward& args, Index cell, int tap) {
  const Shape x = args.x.shape;
  const Shape y = args.y.shape;
  const Index row = cell / y.w % y.h - args.window.padding[1] + tap / 3;
  const Index column = cell % y.w - args.window.padding[2] + tap % 3;
  const bool inside = cell < y.cells() && row >= 0 && row < x.h && column >= 0 && column < x.w;
  return inside ? x.offset(cell / (y.h * y.w), 0, row, column) : -1;
}

__global__ void mma_kernel(Forward args) {
  const int g = static_cast<int>(threadIdx.x) % warp_size / 4;
  const int t = static_cast<int>(threadIdx.x) % 4;
  const Index first_cell = (Index{blockIdx.x} * warps_per_block + threadIdx.x / warp_size) * 16;
  const Index first_filter = Index{blockIdx.y} * 8;
  if (first_cell >= args.y.shape.cells()) return;  // a whole warp leaves, or none of it

  const Index channels = args.x.shape.c;
  std::array<float, 4> sums{};
  for (int tap = 0; tap < 9; ++tap) {
    const Index upper = input_of(args, first_cell + g, tap);
    const Index lower = input_of(args, first_cell + g + 8, tap);
    const Index weights = ((first_filter + g) * 9 + tap) * channels;
    for (Index c = 2 * t; c < channels; c += 16) {
      const auto inputs = [&](Index first, int half) { return first < 0 ? 0 : pair_at(args.x, first + c + 8 * half); };
      const Fragment a{inputs(upper, 0), inputs(lower, 0), inputs(upper, 1), inputs(lower, 1)};
      multiply_add(sums, a, pair_at(args.w, weights + c), pair_at(args.w, weights + c + 8));
    }
  }
  for (int i = 0; i < 4; ++i) {
    const Index cell = first_cell + g + 8 * (i / 2);
    if (cell >= args.y.shape.cells()) continue;
    put(args.y.as<Bfloat16>()[cell * args.y.shape.c + first_filter + 2 * t + i % 2], sums[i], args.y.accumulate);
  }
}

void mma(const Forward& args, const Context& context) {
  const dim3 grid(divide_up(args.y.shape.cells(), 16 * warps_per_block), args.y.shape.c / 8);
  launch(mma_kernel, {.grid = grid}, context.stream, args);
}

// Registers the three variants. Whorl's own kernels take the calls that these variants do not support.

bool is_float32(const Forward& args) { return args.x.dtype == DType::float32; }

/// 3 x 3 with stride 1, on planes.
bool is_plain(const Forward& args) {
  return args.x.shape.d == 1 && args.y.shape.d == 1 && args.window.padding[0] == 0 &&
         args.w.shape.space() == Extent{1, 3, 3} && args.window.stride == Extent{1, 1, 1};
}

bool can_tile(const Forward& args) { return is_plain(args) && is_float32(args); }

bool fits_tensor_cores(const Forward& args) {
  return is_plain(args) && args.x.dtype == DType::bfloat16 && args.x.shape.c % 16 == 0 && args.y.shape.c % 8 == 0 &&
         has_sm80_code(gpu_of(args.x.device));
}

const Register<Forward> naive_row({.name = "lab_naive", .target = Target::cuda, .run = naive, .supports = is_float32});
const Register<Forward> tiled_row({.name = "lab_tiled", .target = Target::cuda, .run = tiled, .supports = can_tile});
const Register<Forward> mma_row({.name = "lab_mma", .target = Target::cuda, .run = mma, .supports = fits_tensor_cores});

}  // namespace
