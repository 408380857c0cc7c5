// The weight gradient: spread weights (depth x columns) = halo' (depth x rows) dy (rows x columns). Each block sums
// over its tiles in registers, its warps sharing out the steps. A second launch adds up the blocks, and the places
// to which folding spread each weight.
#include <whorl/kernels/tensor_core/staging.cuh>
#include <whorl/kernels/tensor_core/variant.cuh>

namespace whorl::kernels::tensor_core {
namespace {

/// A warp keeps this many 16 x 8 products.
constexpr int products_per_warp = 16;

struct Correlation {
  Tiling tiling;
  DeviceStage x;
  DeviceStage dy;
  Region dy_region;
  float* partials;  ///< By block, slab, depth and column.
};

constexpr Index partials_per_block(const Tiling& tiling) {
  return Index{tiling.slabs} * 16 * tiling.steps() * tiling.columns();
}

/// blockIdx.y names a slab, and blockIdx.z a group of its steps.
template <int Tiles, Does Most>
__global__ void __launch_bounds__(block_size, Most == Does::anything ? 1 : 2)
    correlate_kernel(const __grid_constant__ Correlation problem) {
  constexpr int turns = products_per_warp / Tiles;
  const Tiling& tiling = problem.tiling;
  uint4* const halo = dynamic_shared_memory();
  uint4* const dy = halo + tiling.halo.chunks();
  const int lane = static_cast<int>(threadIdx.x % warp_size);
  const int slab = static_cast<int>(blockIdx.y);
  const auto step_of = [](int turn) {
    return static_cast<int>((blockIdx.z * turns + turn) * warps_per_block + threadIdx.x / warp_size);
  };

  std::array<int, turns> offsets{};
#pragma unroll
  for (int turn = 0; turn < turns; ++turn) offsets[turn] = tiling.chunk_offset(2 * step_of(turn) + lane / 8 % 2);

  std::array<std::array<std::array<float, 4>, Tiles>, turns> products{};
  for (int item = static_cast<int>(blockIdx.x); item < tiling.items; item += static_cast<int>(gridDim.x)) {
    const Tile tile = tiling.tile(item);
    __syncthreads();
    stage_region<Most>(problem.x, tiling.halo, tiling.halo_origin(tile), slab * tiling.halo.pitch, halo);
    stage_region<Does::nothing>(problem.dy, problem.dy_region, {tile.n, tile.first}, 0, dy);
    __syncthreads();
    for (int first_row = 0; first_row < tile_rows && step_of(0) < tiling.steps(); first_row += 16) {
      std::array<Fragment, Tiles / 2> gradients;
#pragma unroll
      for (int pair = 0; pair < Tiles / 2; ++pair) {
        gradients[pair] = load_matrices<true>(dy + swizzle((first_row + lane % 16) * Tiles + 2 * pair + lane / 16));
      }
      const int row_start = tiling.row_start(first_row + lane % 8 + lane / 16 * 8);
#pragma unroll
      for (int turn = 0; turn < turns; ++turn) {
        if (step_of(turn) >= tiling.steps()) continue;
        const Fragment inputs = load_matrices<true>(halo + swizzle(row_start + offsets[turn]));
#pragma unroll
        for (int j = 0; j < Tiles; ++j)
          multiply_add(products[turn][j], inputs, gradients[j / 2][j % 2 * 2], gradients[j / 2][j % 2 * 2 + 1]);
      }
    }
  }

#pragma unroll
  for (int turn = 0; turn < turns; ++turn) {
    if (step_of(turn) >= tiling.steps()) continue;
    const int depth = 16 * (slab * tiling.steps() + step_of(turn)) + lane / 4;
    float* const mine = problem.partials + blockIdx.x * partials_per_block(tiling) + depth * 8 * Tiles + lane % 4 * 2;
#pragma unroll
    for (int j = 0; j < Tiles; ++j) {
      Access<float, 2>::store(mine + 8 * j, {products[turn][j][0], products[turn][j][1]});
      Access<float, 2>::store(mine + 8 * j + 64 * Tiles, {products[turn][j][2], products[turn][j][3]});
    }
  }
}

/// Term k of a weight: block k / fold, for folded output k % fold.
struct Unfold {
  Tiling tiling;
  Grid kernel;
  const float* partials;

  __device__ double operator()(Index weight, int k) const {
    const int input = static_cast<int>(weight) % tiling.inputs;
    const auto [output, tap] = kernel.cell(static_cast<int>(weight) / tiling.inputs);
    const int folded = k % tiling.fold;
    const int pitch = tiling.halo.pitch;
    const int run = (tap[0] * tiling.taps[1] + tap[1]) * tiling.runs.sizes[2].value() * chunk_values;
    const int depth =
        input / pitch * 16 * tiling.steps() + run + (tap[2] + folded * tiling.spacing[2]) * pitch + input % pitch;
    return partials[k / tiling.fold * partials_per_block(tiling) + depth * tiling.columns() +
                    folded * tiling.output_pitch + output];
  }
};

template <Does Most>
auto kernel_for(int columns) {
  if (columns == 16) return &correlate_kernel<2, Most>;
  return columns == 32 ? &correlate_kernel<4, Most> : &correlate_kernel<8, Most>;
}

class Problem {
 public:
  explicit Problem(const conv::BackwardWeights& args)
      : Problem(fused::ConvBackwardWeights{args.window, {args.x}, args.dy, args.dw}) {}

  explicit Problem(const fused::ConvBackwardWeights& args)
      : correlation_{.x = DeviceStage(args.stage), .dy = DeviceStage({args.dy})}, dw_(args.dw) {
    const std::optional<Tiling> found =
        Tiling::of(args.window, false, args.stage.shape(), dw_.shape, args.dy.shape, 2 * tile_rows);
    supported_ = found.has_value();
    if (!found) return;
    const Tiling& tiling = correlation_.tiling = *found;
    const auto& rows = tiling.rows.sizes;
    correlation_.dy_region =
        Region::of({rows[0].value(), rows[1].value(), rows[2].value() * tiling.fold}, tiling.output_pitch);
    const auto groups =
        static_cast<unsigned>(divide_up(tiling.steps(), warps_per_block * products_per_warp * 8 / tiling.columns()));
    // Each block leaves a whole gradient behind, so there are only as many as run at once.
    const Index blocks = divide_up(2 * gpu_of(dw_.device).multiprocessors, tiling.slabs * groups);
    grid_ = dim3(std::min<unsigned>(blocks, tiling.items), tiling.slabs, groups);
  }

  bool is_supported() const { return supported_; }
  std::size_t scratch_bytes() const { return grid_.x * partials_per_block(correlation_.tiling) * sizeof(float); }

  void run(const Context& context) {
    const Tiling& tiling = correlation_.tiling;
    correlation_.partials = static_cast<float*>(context.scratch);
    const bool upsamples = correlation_.x.resize == fused::Resize::upsample;
    const auto kernel =
        upsamples ? kernel_for<Does::anything>(tiling.columns()) : kernel_for<Does::keep_size>(tiling.columns());
    const std::size_t shared_bytes = (tiling.halo.chunks() + correlation_.dy_region.chunks()) * sizeof(uint4);
    launch(kernel, {.grid = grid_, .shared_bytes = shared_bytes}, context.stream, correlation_);
    add_up(dw_.size(), grid_.x * tiling.fold, Unfold{tiling, Grid(dw_.shape.space()), correlation_.partials},
           StoreScaled{dw_}, context.stream);
  }

 private:
  Correlation correlation_;
  Output dw_;
  dim3 grid_;
  bool supported_;
};

const Register backward_weights_row(variant<conv::BackwardWeights, Problem>);
const Register fused_row(variant<fused::ConvBackwardWeights, Problem>);

}  // namespace
}  // namespace whorl::kernels::tensor_core
