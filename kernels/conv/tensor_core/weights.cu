// The weight gradient: spread weights (depth x columns) = halo' (depth x rows) dy (rows x columns). Each block sums
// over its tiles in registers. Its warps form teams: a team shares out the steps, and the teams share out the rows. A
// second launch adds up the blocks, and the places to which folding spread each weight.
#include <whorl/kernels/conv/tensor_core/source.cuh>
#include <whorl/kernels/conv/tensor_core/staging.cuh>
#include <whorl/kernels/conv/tensor_core/variant.cuh>

namespace whorl::kernels::tensor_core {
namespace {

/// A warp keeps this many 16 x 8 products.
constexpr int products_per_warp = 16;

struct Correlation {
  Tiling tiling;
  Grid rows;
  int team_size;  ///< Warps: a power of two.
  int teams;
  Source x;
  Source dy;        ///< For a transposed convolution, x is the result's gradient and dy the input.
  float* partials;  ///< By block, group, slab, depth and column.

  constexpr int slab_values() const { return 16 * tiling.steps() * tiling.columns(); }
  constexpr Index block_values() const { return Index{tiling.groups} * tiling.slabs.cells() * slab_values(); }
  constexpr int buffer_chunks() const { return tiling.halo.chunks() + tiling.outputs_held.chunks(); }
};

/// A warp's share of the gradient: some steps, by tiles of 8 columns.
template <int Tiles>
class Share {
 public:
  static constexpr int turns = products_per_warp / Tiles;

  __device__ explicit Share(const Correlation& problem)
      : team_(warp() / problem.team_size),
        first_step_(static_cast<int>(blockIdx.z) * turns * problem.team_size + warp() % problem.team_size) {
    const Tiling& tiling = problem.tiling;
#pragma unroll
    for (int turn = 0; turn < turns; ++turn) {
      const int step = step_of(problem, turn);
      offsets_[turn] = tiling.chunk_offset(step / tiling.taps[1] * 2 + lane() / 8 % 2) +
                       step % tiling.taps[1] * tiling.line_offset();
    }
  }

  /// Each count of steps has a loop of its own, since a branch between two would keep their loads apart.
  template <int Turns = turns>
  __device__ void add_tile(const Correlation& problem, const uint4* halo, const int* row_starts) {
    const Tiling& tiling = problem.tiling;
    if (step_of(problem, Turns - 1) >= tiling.steps()) {
      if constexpr (Turns > 1) add_tile<Turns - 1>(problem, halo, row_starts);
      return;
    }
    const int plane = tiling.outputs_held.plane_chunks;
    const uint4* const dy = halo + tiling.halo.chunks() + lane() / 16 * plane + lane() % 16;
#pragma unroll 1
    for (int first_row = 16 * team_; first_row < tiling.row_count; first_row += 16 * problem.teams) {
      const uint4* const row = halo + row_starts[first_row + lane() % 8 + lane() / 16 * 8];
      std::array<Fragment, Tiles / 2> b;
#pragma unroll
      for (int pair = 0; pair < Tiles / 2; ++pair) b[pair] = load_matrices<true>(dy + 2 * pair * plane + first_row);
#pragma unroll
      for (int turn = 0; turn < Turns; ++turn) {
        const Fragment inputs = load_matrices<true>(row + offsets_[turn]);
#pragma unroll
        for (int j = 0; j < Tiles; ++j)
          multiply_add(products_[turn][j], inputs, b[j / 2][j % 2 * 2], b[j / 2][j % 2 * 2 + 1]);
      }
    }
  }

  /// The teams add theirs up in shared memory, one after another, and the last one writes to `result`.
  __device__ void write(const Correlation& problem, float* shared, float* result) const {
    using Two = Access<float, 2>;
    for (int team = 0; team < problem.teams; ++team) {
      __syncthreads();
      if (team != team_) continue;
#pragma unroll
      for (int turn = 0; turn < turns; ++turn) {
        if (step_of(problem, turn) >= problem.tiling.steps()) break;
#pragma unroll
        for (int i = 0; i < 2 * Tiles; ++i) {
          const int depth = 16 * step_of(problem, turn) + i % 2 * 8 + lane() / 4;
          const int place = depth * 8 * Tiles + i / 2 * 8 + lane() % 4 * 2;
          Two::Values values{products_[turn][i / 2][i % 2 * 2], products_[turn][i / 2][i % 2 * 2 + 1]};
          if (team > 0) Two::add(values, Two::load(shared + place));
          Two::store((team + 1 < problem.teams ? shared : result) + place, values);
        }
      }
    }
  }

 private:
  static __device__ int warp() { return static_cast<int>(threadIdx.x / warp_size); }
  static __device__ int lane() { return static_cast<int>(threadIdx.x % warp_size); }
  __device__ int step_of(const Correlation& problem, int turn) const { return first_step_ + turn * problem.team_size; }

  int team_;
  int first_step_;
  std::array<int, turns> offsets_{};
  std::array<std::array<std::array<float, 4>, Tiles>, turns> products_{};
};

/// blockIdx.y names a group and a slab, and blockIdx.z as many of the steps as a team can keep.
template <int Tiles>
__global__ void __launch_bounds__(block_size, resident_blocks)
    correlate_kernel(const __grid_constant__ Correlation problem) {
  __shared__ int row_starts[most_rows];
  const Tiling& tiling = problem.tiling;
  row_starts[threadIdx.x] = tiling.row_start(problem.rows.cell(static_cast<int>(threadIdx.x)).at);
  const int slab = static_cast<int>(blockIdx.y) % tiling.slabs.cells();
  const int first_output = static_cast<int>(blockIdx.y) / tiling.slabs.cells() * tiling.output_pitch;

  int buffer = 0;  // or the length of one
  const auto start = [&](int item) {
    const Cell tile = tiling.tile(item);
    uint4* const halo = dynamic_shared_memory() + buffer;
    return std::array{start_staging(problem.x, tiling.halo, tiling.halo_of(tile, {}, slab), halo),
                      start_staging(problem.dy, tiling.outputs_held, {.origin = tile, .first_channel = first_output},
                                    halo + tiling.halo.chunks())};
  };
  Share<Tiles> share(problem);
  std::array<Pieces, 2> pieces = start(static_cast<int>(blockIdx.x));
  for (int item = static_cast<int>(blockIdx.x); item < tiling.items;) {
    uint4* const halo = dynamic_shared_memory() + buffer;
    finish_staging(problem.x, tiling.halo, tiling.first_channel_of(slab), halo, pieces[0]);
    finish_staging(problem.dy, tiling.outputs_held, first_output, halo + tiling.halo.chunks(), pieces[1]);
    __syncthreads();  // also says that every warp is done with the other buffer
    buffer = problem.buffer_chunks() - buffer;
    item += static_cast<int>(gridDim.x);
    if (item < tiling.items) pieces = start(item);
    share.add_tile(problem, halo, row_starts);
  }
  share.write(problem, reinterpret_cast<float*>(dynamic_shared_memory()),
              problem.partials + blockIdx.x * problem.block_values() + blockIdx.y * problem.slab_values());
}

/// Where a block leaves a weight's gradient for one of a row's folded outputs.
__device__ int spread_place(const Correlation& problem, const Ints& in_kernel, int input, int output, int folded) {
  const Tiling& tiling = problem.tiling;
  const int pitch = tiling.halo.pitch();
  const Ints tap = each_axis([&](int axis) { return in_kernel[axis] / tiling.step[axis]; });
  const int phase = in_kernel[0] % tiling.step[0] * tiling.step[1] + in_kernel[1] % tiling.step[1];
  const int slab = phase * tiling.slabs.sizes[2].value() + input / pitch;
  const int along = (tap[2] + folded * tiling.spacing[2]) * pitch + input % pitch;
  const int chunk = tap[0] * tiling.run_chunks + along / chunk_values;
  const int depth = (chunk / 2 * tiling.taps[1] + tap[1]) * 16 + chunk % 2 * chunk_values + along % chunk_values;
  return (output / tiling.output_pitch * tiling.slabs.cells() + slab) * problem.slab_values() +
         depth * tiling.columns() + folded * tiling.output_pitch + output % tiling.output_pitch;
}

/// Neighbouring threads take neighbouring outputs, which lie together, and a block's warps share out the terms.
__global__ void unfold_kernel(const __grid_constant__ Correlation problem, int blocks, Grid kernel, Output dw) {
  __shared__ double sums[warps_per_block][warp_size];
  const Tiling& tiling = problem.tiling;
  const int warp = static_cast<int>(threadIdx.x / warp_size);
  const int lane = static_cast<int>(threadIdx.x % warp_size);
  const int number = static_cast<int>(blockIdx.x) * warp_size + lane;
  const int output = number % tiling.outputs;
  const int input = number / tiling.outputs % tiling.inputs;
  const auto [kernels_before, tap] = kernel.cell(number / tiling.outputs / tiling.inputs);
  const bool past_the_end = kernels_before > 0;

  double sum = 0;
  const int folded = warp % tiling.fold;
  const float* const terms = problem.partials + (past_the_end ? 0 : spread_place(problem, tap, input, output, folded));
#pragma unroll 16
  for (int block = warp / tiling.fold; block < blocks; block += warps_per_block / tiling.fold)
    sum += terms[block * problem.block_values()];
  sums[warp][lane] = sum;
  __syncthreads();
  if (warp > 0 || past_the_end) return;
  for (int other = 1; other < warps_per_block; ++other) sum += sums[other][lane];
  StoreScaled{dw}(offset_of({output, tap}, dw.shape) + input, sum);
}

class WeightGradientProblem {
 public:
  explicit WeightGradientProblem(const fused::ConvBackwardWeights& args)
      : x_(args.geometry.transposed ? fused::Input{{args.dy}} : args.input, args.geometry.boundaries),
        dy_(args.geometry.transposed ? args.input : fused::Input{{args.dy}}),
        dw_(args.dw) {
    const std::optional<Tiling> tiling = Tiling::of(args.geometry.window, false, x_.shape(), x_.boundaries(), dw_.shape,
                                                    dy_.shape(), /*holds_outputs=*/true);
    supported_ = tiling && x_.is_possible() && dy_.is_possible();
    if (!tiling) return;
    const auto warps = static_cast<unsigned>(divide_up(tiling->steps() * tiling->columns() / 8, products_per_warp));
    const auto [depth, height, width] = tiling->rows;
    const int team_size = std::min(static_cast<int>(std::bit_ceil(warps)), warps_per_block);
    correlation_ = {.tiling = *tiling,
                    .rows = Grid({depth, height, width}),
                    .team_size = team_size,
                    .teams = warps_per_block / team_size};
    grid_ = grid_for(*tiling, tiling->groups * tiling->slabs.cells(), dw_.device, divide_up(warps, warps_per_block));
  }

  bool is_supported() const { return supported_; }
  const Tiling& tiling() const { return correlation_.tiling; }
  std::size_t scratch_bytes() const {
    return x_.scratch_bytes() + dy_.scratch_bytes() + grid_.x * correlation_.block_values() * sizeof(float);
  }

  void run(const Context& context) {
    auto* const scratch = static_cast<std::byte*>(context.scratch);
    correlation_.x = x_.build(scratch, context.stream);
    correlation_.dy = dy_.build(scratch + x_.scratch_bytes(), context.stream);
    correlation_.partials = reinterpret_cast<float*>(scratch + x_.scratch_bytes() + dy_.scratch_bytes());
    const std::size_t for_teams = correlation_.teams > 1 ? correlation_.slab_values() : 0;
    const std::size_t shared_bytes =
        std::max(2 * correlation_.buffer_chunks() * sizeof(uint4), for_teams * sizeof(float));
    launch(correlation_.tiling.columns() == 16 ? correlate_kernel<2> : correlate_kernel<4>,
           {.grid = grid_, .shared_bytes = shared_bytes}, context.stream, correlation_);
    launch(unfold_kernel, {static_cast<unsigned>(divide_up(dw_.size(), warp_size))}, context.stream, correlation_,
           static_cast<int>(grid_.x), Grid(dw_.shape.space()), dw_);
  }

 private:
  SourceBuilder x_;
  SourceBuilder dy_;
  Output dw_;
  Correlation correlation_{};
  dim3 grid_;
  bool supported_;
};

const Row<conv::BackwardWeights, WeightGradientProblem> backward_weights_row;
const Row<fused::ConvBackwardWeights, WeightGradientProblem> fused_backward_weights_row;

}  // namespace
}  // namespace whorl::kernels::tensor_core
