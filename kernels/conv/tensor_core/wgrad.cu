// The weight gradient (wgrad) on tensor cores, in the terms of tiling.cuh:
//
//   packed gradient (depth x columns) = transposed halo (depth x rows) * dy (rows x columns)
//
// Each block accumulates over its tiles in registers. A block's warps form teams: the warps of a team divide the steps,
// and the teams divide the rows. A second launch reduces over the blocks, and over the copies that folding made of each
// weight.
#include <whorl/kernels/conv/tensor_core/source.cuh>
#include <whorl/kernels/conv/tensor_core/staging.cuh>
#include <whorl/kernels/conv/tensor_core/variant.cuh>

namespace whorl::kernels::tensor_core {
namespace {

/// The number of 16 x 8 accumulators in each warp.
constexpr int products_per_warp = 16;

struct WgradParams {
  Tiling tiling;
  Grid rows;
  int team_size;  ///< The warps in a team: a power of two.
  int teams;
  Source x;
  Source dy;        ///< For a transposed convolution, x is the result's gradient and dy the input.
  float* partials;  ///< By block, group, slab, depth and column.

  constexpr int slab_values() const { return 16 * tiling.steps() * tiling.columns(); }
  constexpr Index block_values() const { return Index{tiling.groups} * tiling.slabs.cells() * slab_values(); }
  constexpr int buffer_chunks() const { return tiling.halo.chunks() + tiling.dy_tile.chunks(); }
};

/// A warp's part of the gradient: some steps, by `Tiles` tiles of 8 columns.
template <int Tiles>
class WarpAccumulator {
 public:
  static constexpr int turns = products_per_warp / Tiles;

  __device__ explicit WarpAccumulator(const WgradParams& params)
      : team_(warp() / params.team_size),
        first_step_(static_cast<int>(blockIdx.z) * turns * params.team_size + warp() % params.team_size) {
    const Tiling& tiling = params.tiling;
#pragma unroll
    for (int turn = 0; turn < turns; ++turn) {
      const int step = step_of(params, turn);
      offsets_[turn] = tiling.chunk_offset(step / tiling.taps[1] * 2 + lane() / 8 % 2) +
                       step % tiling.taps[1] * tiling.line_offset();
    }
  }

  /// Each number of steps gets its own unrolled loop, since a branch between steps would stop their loads overlapping.
  template <int Turns = turns>
  __device__ void add_tile(const WgradParams& params, const uint4* halo, const int* row_starts) {
    const Tiling& tiling = params.tiling;
    if (step_of(params, Turns - 1) >= tiling.steps()) {
      if constexpr (Turns > 1) add_tile<Turns - 1>(params, halo, row_starts);
      return;
    }
    const int plane = tiling.dy_tile.plane_chunks;
    const uint4* const dy = halo + tiling.halo.chunks() + lane() / 16 * plane + lane() % 16;
#pragma unroll 1
    for (int first_row = 16 * team_; first_row < tiling.row_count; first_row += 16 * params.teams) {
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

  /// The teams add their accumulators in shared memory, one team after another. The last team writes to `result`.
  __device__ void write(const WgradParams& params, float* shared, float* result) const {
    using Two = Access<float, 2>;
    for (int team = 0; team < params.teams; ++team) {
      __syncthreads();
      if (team != team_) continue;
#pragma unroll
      for (int turn = 0; turn < turns; ++turn) {
        if (step_of(params, turn) >= params.tiling.steps()) break;
#pragma unroll
        for (int i = 0; i < 2 * Tiles; ++i) {
          const int depth = 16 * step_of(params, turn) + i % 2 * 8 + lane() / 4;
          const int place = depth * 8 * Tiles + i / 2 * 8 + lane() % 4 * 2;
          Two::Values values{products_[turn][i / 2][i % 2 * 2], products_[turn][i / 2][i % 2 * 2 + 1]};
          if (team > 0) Two::add(values, Two::load(shared + place));
          Two::store((team + 1 < params.teams ? shared : result) + place, values);
        }
      }
    }
  }

 private:
  static __device__ int warp() { return static_cast<int>(threadIdx.x / warp_size); }
  static __device__ int lane() { return static_cast<int>(threadIdx.x % warp_size); }
  __device__ int step_of(const WgradParams& params, int turn) const { return first_step_ + turn * params.team_size; }

  int team_;
  int first_step_;
  std::array<int, turns> offsets_{};
  std::array<std::array<std::array<float, 4>, Tiles>, turns> products_{};
};

/// blockIdx.y selects a group and a slab, and blockIdx.z as many of the steps as a team can hold in registers.
template <int Tiles>
__global__ void __launch_bounds__(block_size, resident_blocks)
    wgrad_kernel(const __grid_constant__ WgradParams params) {
  __shared__ int row_starts[max_rows];
  const Tiling& tiling = params.tiling;
  row_starts[threadIdx.x] = tiling.row_start(params.rows.cell(static_cast<int>(threadIdx.x)).at);
  const int slab = static_cast<int>(blockIdx.y) % tiling.slabs.cells();
  const int first_output = static_cast<int>(blockIdx.y) / tiling.slabs.cells() * tiling.output_pitch;

  int buffer = 0;  // the current buffer's offset: 0, or the length of a buffer
  const auto start = [&](int item) {
    const Cell tile = tiling.tile(item);
    uint4* const halo = dynamic_shared_memory() + buffer;
    return std::array{start_staging(params.x, tiling.halo, tiling.halo_of(tile, {}, slab), halo),
                      start_staging(params.dy, tiling.dy_tile, {.origin = tile, .first_channel = first_output},
                                    halo + tiling.halo.chunks())};
  };
  WarpAccumulator<Tiles> accumulator(params);
  std::array<PieceMask, 2> pieces = start(static_cast<int>(blockIdx.x));
  for (int item = static_cast<int>(blockIdx.x); item < tiling.items;) {
    uint4* const halo = dynamic_shared_memory() + buffer;
    finish_staging(params.x, tiling.halo, tiling.first_channel_of(slab), halo, pieces[0]);
    finish_staging(params.dy, tiling.dy_tile, first_output, halo + tiling.halo.chunks(), pieces[1]);
    __syncthreads();  // also ensures that every warp is done with the other buffer
    buffer = params.buffer_chunks() - buffer;
    item += static_cast<int>(gridDim.x);
    if (item < tiling.items) pieces = start(item);
    accumulator.add_tile(params, halo, row_starts);
  }
  accumulator.write(params, reinterpret_cast<float*>(dynamic_shared_memory()),
                    params.partials + blockIdx.x * params.block_values() + blockIdx.y * params.slab_values());
}

/// Returns the index of a weight in a block's partial sums, for one position in the fold.
__device__ int packed_place(const WgradParams& params, const Ints& in_kernel, int input, int output, int folded) {
  const Tiling& tiling = params.tiling;
  const int pitch = tiling.halo.pitch();
  const Ints tap = each_axis([&](int axis) { return in_kernel[axis] / tiling.step[axis]; });
  const int phase = in_kernel[0] % tiling.step[0] * tiling.step[1] + in_kernel[1] % tiling.step[1];
  const int slab = phase * tiling.slabs.sizes[2].value() + input / pitch;
  const int along = (tap[2] + folded * tiling.spacing[2]) * pitch + input % pitch;
  const int chunk = tap[0] * tiling.run_chunks + along / chunk_values;
  const int depth = (chunk / 2 * tiling.taps[1] + tap[1]) * 16 + chunk % 2 * chunk_values + along % chunk_values;
  return (output / tiling.output_pitch * tiling.slabs.cells() + slab) * params.slab_values() +
         depth * tiling.columns() + folded * tiling.output_pitch + output % tiling.output_pitch;
}

/// Reduces the partial sums into dw. Consecutive threads take consecutive output channels, so that reads coalesce, and
/// a block's warps divide the terms.
__global__ void unfold_kernel(const __grid_constant__ WgradParams params, int blocks, Grid kernel, Output dw) {
  __shared__ double sums[warps_per_block][warp_size];
  const Tiling& tiling = params.tiling;
  const int warp = static_cast<int>(threadIdx.x / warp_size);
  const int lane = static_cast<int>(threadIdx.x % warp_size);
  const int number = static_cast<int>(blockIdx.x) * warp_size + lane;
  const int output = number % tiling.outputs;
  const int input = number / tiling.outputs % tiling.inputs;
  const auto [kernels_before, tap] = kernel.cell(number / tiling.outputs / tiling.inputs);
  const bool past_the_end = kernels_before > 0;

  double sum = 0;
  const int folded = warp % tiling.fold;
  const float* const terms = params.partials + (past_the_end ? 0 : packed_place(params, tap, input, output, folded));
#pragma unroll 16
  for (int block = warp / tiling.fold; block < blocks; block += warps_per_block / tiling.fold)
    sum += terms[block * params.block_values()];
  sums[warp][lane] = sum;
  __syncthreads();
  if (warp > 0 || past_the_end) return;
  for (int other = 1; other < warps_per_block; ++other) sum += sums[other][lane];
  StoreScaled{dw}(offset_of({output, tap}, dw.shape) + input, sum);
}

class WgradProblem {
 public:
  explicit WgradProblem(const fused::ConvBackwardWeights& args)
      : x_(args.geometry.transposed ? fused::Input{{args.dy}} : args.input, args.geometry.boundaries),
        dy_(args.geometry.transposed ? args.input : fused::Input{{args.dy}}),
        dw_(args.dw) {
    const std::optional<Tiling> tiling = Tiling::of(args.geometry.window, false, x_.shape(), x_.boundaries(), dw_.shape,
                                                    dy_.shape(), /*stages_dy=*/true);
    supported_ = tiling && x_.is_possible() && dy_.is_possible();
    if (!tiling) return;
    const auto warps = static_cast<unsigned>(divide_up(tiling->steps() * tiling->columns() / 8, products_per_warp));
    const auto [depth, height, width] = tiling->rows;
    const int team_size = std::min(static_cast<int>(std::bit_ceil(warps)), warps_per_block);
    params_ = {.tiling = *tiling,
               .rows = Grid({depth, height, width}),
               .team_size = team_size,
               .teams = warps_per_block / team_size};
    grid_ = grid_for(*tiling, tiling->groups * tiling->slabs.cells(), dw_.device, divide_up(warps, warps_per_block));
  }

  bool is_supported() const { return supported_; }
  const Tiling& tiling() const { return params_.tiling; }
  std::size_t scratch_bytes() const {
    return x_.scratch_bytes() + dy_.scratch_bytes() + grid_.x * params_.block_values() * sizeof(float);
  }

  void run(const Context& context) {
    auto* const scratch = static_cast<std::byte*>(context.scratch);
    params_.x = x_.build(scratch, context.stream);
    params_.dy = dy_.build(scratch + x_.scratch_bytes(), context.stream);
    params_.partials = reinterpret_cast<float*>(scratch + x_.scratch_bytes() + dy_.scratch_bytes());
    const std::size_t for_teams = params_.teams > 1 ? params_.slab_values() : 0;
    const std::size_t shared_bytes = std::max(2 * params_.buffer_chunks() * sizeof(uint4), for_teams * sizeof(float));
    launch(params_.tiling.columns() == 16 ? wgrad_kernel<2> : wgrad_kernel<4>,
           {.grid = grid_, .shared_bytes = shared_bytes}, context.stream, params_);
    launch(unfold_kernel, {static_cast<unsigned>(divide_up(dw_.size(), warp_size))}, context.stream, params_,
           static_cast<int>(grid_.x), Grid(dw_.shape.space()), dw_);
  }

 private:
  SourceBuilder x_;
  SourceBuilder dy_;
  Output dw_;
  WgradParams params_{};
  dim3 grid_;
  bool supported_;
};

const RegisterTensorCore<conv::BackwardWeights, WgradProblem> backward_weights_row;
const RegisterTensorCore<fused::ConvBackwardWeights, WgradProblem> fused_backward_weights_row;

}  // namespace
}  // namespace whorl::kernels::tensor_core
