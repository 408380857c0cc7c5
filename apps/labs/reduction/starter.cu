// Lab 2: a reduction and a fused norm. Read handout.md, fill in the TODOs, and run `./run lab reduction`.
#include <whorl/kernels/fused/op.h>
#include <whorl/kernels/norm/op.h>
#include <whorl/kernels/cuda/launch.cuh>

using namespace whorl;
using namespace whorl::kernels;
using namespace whorl::kernels::cuda;

namespace {

__global__ void partial_sums(const float* x, Index cells, int channels, double* partials) {
  // TODO (steps 1 and 2): sum this block's share of x and of its squares, channel by channel, into partials.
}

__global__ void total_sums(const double* partials, unsigned blocks, Index cells, double* sums) {
  // TODO (step 3): add up the blocks' partial sums, and store the number of cells after them.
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
  // TODO (step 4): y = leaky_relu(norm(x)), in one pass. There is no norm unless stage.statistics.present().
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
