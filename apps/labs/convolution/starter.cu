// Lab 3: a convolution. Read handout.md, fill in the TODOs, and run `./run lab convolution`.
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
  // TODO (step 1): for each i of each_index(args.y.size()), sum its products and put() the sum into y.
}

void naive(const Forward& args, const Context& context) {
  launch_over(args.y.size(), naive_kernel, context.stream, args);
}

// Rung 2: a block for each tile of cells and group of filters, and a thread for each cell.

constexpr int tile_width = 16;
constexpr int tile_height = 8;
constexpr int filter_group = 8;
constexpr int channel_group = 8;  // the input channels in shared memory at a time

__global__ void tiled_kernel(Forward args) {
  // TODO (step 2): for each group of channels, copy the tile's patch of x and the filters into shared memory, and
  // add their products to sums in registers.
}

void tiled(const Forward& args, const Context& context) {
  const Shape y = args.y.shape;
  const dim3 grid(divide_up(y.w, tile_width), divide_up(y.h, tile_height), y.n * divide_up(y.c, filter_group));
  launch(tiled_kernel, {.grid = grid, .block = dim3(tile_width, tile_height)}, context.stream, args);
}

// Rung 3: a warp for each 16 cells and 8 filters.

__global__ void mma_kernel(Forward args) {
  const int g = static_cast<int>(threadIdx.x) % warp_size / 4;
  const int t = static_cast<int>(threadIdx.x) % 4;
  const Index first_cell = (Index{blockIdx.x} * warps_per_block + threadIdx.x / warp_size) * 16;
  const Index first_filter = Index{blockIdx.y} * 8;
  if (first_cell >= args.y.shape.cells()) return;  // a whole warp leaves, or none of it

  // TODO (step 3): for each tap and each 16 channels, gather this lane's part of A and B, and call multiply_add.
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
