// A batch norm's two passes over a field: its sums, and the norm fused with the activation.
#include <whorl/kernels/fused/op.h>
#include <whorl/kernels/norm/op.h>
#include <whorl/kernels/cuda/launch.cuh>

using namespace whorl;
using namespace whorl::kernels;
using namespace whorl::kernels::cuda;

namespace {

// A block is a whole number of cells wide, so a thread keeps to one channel while a warp reads neighbouring values.
__global__ void partial_sums(const float* x, Index cells, int channels, double* partials) {
  __shared__ double sums[2][block_size];
  const int t = static_cast<int>(threadIdx.x);
  const int rows = static_cast<int>(blockDim.x) / channels;
  const int row = t / channels;

  double sum = 0;
  double squares = 0;
  for (const Index i : each_index(cells * channels)) {
    const double value = x[i];
    sum += value;
    squares += value * value;
  }
  sums[0][t] = sum;
  sums[1][t] = squares;

  // A tree reduction: the upper rows are added to the lower. With an odd count, the middle row waits a round.
  for (int live = rows; live > 1; live = (live + 1) / 2) {
    __syncthreads();
    const int kept = (live + 1) / 2;
    if (row + kept >= live) continue;
    for (int k = 0; k < 2; ++k) sums[k][t] += sums[k][t + kept * channels];
  }
  if (row > 0) return;
  for (int k = 0; k < 2; ++k) partials[(k * channels + t) * gridDim.x + blockIdx.x] = sums[k][t];
}

// A warp for each result.
__global__ void total_sums(const double* partials, unsigned blocks, Index cells, double* sums) {
  double sum = 0;
  for (unsigned block = threadIdx.x; block < blocks; block += warp_size) sum += partials[blockIdx.x * blocks + block];
  for (int reach = warp_size / 2; reach > 0; reach /= 2) sum += __shfl_down_sync(~0U, sum, reach);
  if (threadIdx.x > 0) return;
  sums[blockIdx.x] = sum;
  if (blockIdx.x == 0) sums[gridDim.x] = static_cast<double>(cells);
}

unsigned blocks_for(const norm::Moments& args) {
  return grid_size(divide_up(args.x.size(), 4 * block_size), args.x.device);
}

/// Two doubles for each channel of each block.
std::size_t partials_bytes(const norm::Moments& args) { return 2 * args.x.shape.c * blocks_for(args) * sizeof(double); }

void moments(const norm::Moments& args, const Context& context) {
  const int channels = static_cast<int>(args.x.shape.c);
  const Index cells = args.x.shape.cells();
  const unsigned blocks = blocks_for(args);
  auto* partials = static_cast<double*>(context.scratch);
  launch(partial_sums, {.grid = blocks, .block = block_size / channels * channels}, context.stream, args.x.as<float>(),
         cells, channels, partials);
  launch(total_sums, {.grid = 2 * channels, .block = warp_size}, context.stream, partials, blocks, cells,
         args.sums.as<double>());
}

__global__ void norm_and_activate(fused::Stage stage, float* y) {
  const Index channels = stage.x.shape.c;
  const float* statistics = stage.statistics.as<float>();
  for (const Index i : each_index(stage.x.size())) {
    const Index c = i % channels;
    float value = stage.x.as<float>()[i];
    if (stage.statistics.present()) {
      const float normalised = (value - statistics[c]) * statistics[channels + c];
      value = normalised * stage.weight.as<float>()[c] + stage.bias.as<float>()[c];
    }
    y[i] = value > 0 ? value : stage.slope * value;
  }
}

void prepare(const fused::Prepare& args, const Context& context) {
  launch_over(args.y.size(), norm_and_activate, context.stream, args.stage, args.y.as<float>());
}

// Registers the two variants. Whorl's own kernels take the calls that these variants do not support.

bool is_batch_norm(const norm::Moments& args) {
  return args.x.dtype == DType::float32 && args.layout.sets == 1 && args.x.shape.c <= block_size;
}

bool keeps_size(const fused::Prepare& args) {
  return args.y.dtype == DType::float32 && args.stage.resize == fused::Resize::none;
}

const Register<norm::Moments> moments_row({.name = "lab",
                                           .target = Target::cuda,
                                           .run = moments,
                                           .scratch_bytes = partials_bytes,
                                           .supports = is_batch_norm});
const Register<fused::Prepare> prepare_row(
    {.name = "lab", .target = Target::cuda, .run = prepare, .supports = keeps_size});

}  // namespace
