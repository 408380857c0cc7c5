// Forward and backward-data: outputs (rows x columns) = halo (rows x depth) weights (depth x columns).
// A warp takes 32 rows, and what follows the product happens in its registers.
#include <whorl/kernels/tensor_core/staging.cuh>
#include <whorl/kernels/tensor_core/variant.cuh>

namespace whorl::kernels::tensor_core {
namespace {

using fused::Ending;
using fused::Stage;

struct Gather {
  Tiling tiling;
  DeviceStage source;
  View w;
  Ending ending;
  Stage gate;  ///< Backward: the stage through whose activation the result goes back. Its x is absent otherwise.
  Output out;
  uint4* weights;    ///< By phase, slab, step, pair of 8-column tiles and lane.
  double* partials;  ///< Null if no sums are wanted.
};

/// The weight between a value of a row's run and one of its columns, or zero where the two do not meet.
__device__ float spread_weight(const Gather& problem, const Ints& phase, int slab, int depth, int column) {
  const Tiling& tiling = problem.tiling;
  Ints tap = tiling.runs.cell(depth / chunk_values).at;
  const int along = tap[2] * chunk_values + depth % chunk_values;
  const int input = slab * tiling.halo.pitch + along % tiling.halo.pitch;
  const int output = column % tiling.output_pitch;
  tap[2] = along / tiling.halo.pitch - column / tiling.output_pitch * tiling.spacing[2];
  if (depth >= tiling.chunks * chunk_values || input >= tiling.inputs || output >= tiling.outputs) return 0;
  if (tap[2] < 0 || tap[2] >= tiling.taps[2]) return 0;
  for (int axis = 0; axis < 3 && tiling.transposed; ++axis) {
    const int stride = tiling.phases.sizes[axis].value();
    tap[axis] = (phase[axis] + tiling.padding[axis]) % stride + (tiling.taps[axis] - 1 - tap[axis]) * stride;
  }
  if (!is_inside(tap, problem.w.shape)) return 0;
  return problem.w.as<Bfloat16>()[offset_of({tiling.transposed ? input : output, tap}, problem.w.shape) +
                                  (tiling.transposed ? output : input)];
}

constexpr Index weight_words(const Tiling& tiling) {
  return Index{tiling.phase_count()} * tiling.slabs * tiling.steps() * 8 * tiling.columns();
}

/// Lays the weights out as the lanes will want them. Columns are dealt so that each lane's results are neighbours.
__global__ void spread_weights_kernel(const __grid_constant__ Gather problem) {
  const Tiling& tiling = problem.tiling;
  for (const Index i : each_index(weight_words(tiling))) {
    int rest = static_cast<int>(i);
    const auto next_digit = [&](int base) { return std::exchange(rest, rest / base) % base; };
    const int half = next_digit(2);
    const int tile_of_pair = next_digit(2);
    const int t = next_digit(4);
    const int g = next_digit(8);
    const int tile = 2 * next_digit(tiling.columns() / 16) + tile_of_pair;
    const int depth = 16 * next_digit(tiling.steps()) + 8 * half + 2 * t;
    const int slab = next_digit(tiling.slabs);
    const Ints phase = tiling.phases.cell(rest).at;
    const int column = g / 2 * (tiling.columns() / 4) + 2 * tile + g % 2;
    reinterpret_cast<std::uint32_t*>(problem.weights)[i] = round_to_bfloat16_pair(
        spread_weight(problem, phase, slab, depth, column), spread_weight(problem, phase, slab, depth + 1, column));
  }
}

/// A warp's products: two runs of 16 rows, by tiles of 8 columns.
template <int Tiles>
using Products = std::array<std::array<std::array<float, 4>, Tiles>, 2>;

/// What the next step needs is fetched while this one multiplies.
template <int Tiles>
__device__ void multiply_slab(Products<Tiles>& products, const uint4* halo, const std::array<int, 2>& row_starts,
                              const int* offsets, const uint4* weights, int steps) {
  std::array<uint4, Tiles / 2> b;
#pragma unroll
  for (int pair = 0; pair < Tiles / 2; ++pair) b[pair] = weights[pair * warp_size];
  int offset = offsets[0];
  for (int step = 0; step < steps; ++step) {
    const int next = step + 1 < steps ? step + 1 : step;
    const std::array inputs{load_matrices<false>(halo + swizzle(row_starts[0] + offset)),
                            load_matrices<false>(halo + swizzle(row_starts[1] + offset))};
    offset = offsets[2 * next];
#pragma unroll
    for (int pair = 0; pair < Tiles / 2; ++pair) {
      const uint4 now = std::exchange(b[pair], weights[(next * Tiles / 2 + pair) * warp_size]);
#pragma unroll
      for (int run = 0; run < 2; ++run) {
        multiply_add(products[run][2 * pair], inputs[run], now.x, now.y);
        multiply_add(products[run][2 * pair + 1], inputs[run], now.z, now.w);
      }
    }
  }
}

/// Two sums a column, for each warp.
using WarpSums = float[warps_per_block][2][most_channels];

/// Ends or gates `Width` neighbouring channels of this lane's four rows, stores them and adds them to the sums.
template <int Tiles, int Width>
__device__ void write_piece(const Gather& problem, const Tile& tile, const Products<Tiles>& products, int piece,
                            WarpSums& warp_sums) {
  using A = Access<Bfloat16, Width>;
  const int warp = static_cast<int>(threadIdx.x / warp_size);
  const int lane = static_cast<int>(threadIdx.x % warp_size);
  const int column = lane % 4 * 2 * Tiles + piece;
  const int channel = column & (problem.tiling.output_pitch - 1);
  const int folded = column / problem.tiling.output_pitch;
  const Ending& ending = problem.ending;
  Sums<A, 2> sums{};

  if (channel < problem.tiling.outputs) {
    const fused::Affine<A> gate(problem.gate, channel);
    const auto offsets =
        ending.bias.present() ? A::Wide::load(ending.bias, channel) : fused::means_of<A>(problem.gate, channel);
#pragma unroll
    for (int quarter = 0; quarter < 4; ++quarter) {
      const Cell cell = problem.tiling.output(tile, warp * warp_size + 8 * quarter + lane / 4, folded);
      if (!is_inside(cell.at, problem.out.shape)) continue;
      const Index i = offset_of(cell, problem.out.shape) + channel;
      auto values =
          A::each([&](int k) { return products[quarter / 2][(piece + k) / 2][quarter % 2 * 2 + (piece + k) % 2]; });
      if (problem.gate.x.present()) {
        const auto x = A::load(problem.gate.x, i);
        values = gate.pass_back(x, values, problem.gate.slope);
        norm::add_gradient_terms<A>(sums, values, x, offsets);
      } else {
        if (ending.residual.present()) A::add(values, A::load(ending.residual, i));
        values = A::each([&](int k) { return fused::leaky(values[k] + offsets[k], ending.function.slope); });
        norm::add_powers<A>(sums, A::rounded(values));
      }
      A::put(problem.out, i, values);
    }
  }
  if (problem.partials == nullptr) return;
#pragma unroll
  for (int i = 0; i < 2 * Width; ++i) {
    float sum = sums[i / Width][i % Width];
    for (int reach = 4; reach < warp_size; reach *= 2) sum += __shfl_xor_sync(~0U, sum, reach);
    if (lane < 4) warp_sums[warp][i / Width][column + i % Width] += sum;
  }
}

__device__ void write_partials(const Gather& problem, const WarpSums& warp_sums) {
  const Tiling& tiling = problem.tiling;
  const int result = static_cast<int>(threadIdx.x);
  if (result >= 2 * tiling.outputs) return;
  double sum = 0;
  for (int warp = 0; warp < warps_per_block; ++warp) {
    for (int column = result % tiling.outputs; column < tiling.columns(); column += tiling.output_pitch) {
      sum += warp_sums[warp][result / tiling.outputs][column];
    }
  }
  problem.partials[result * gridDim.x + blockIdx.x] = sum;
}

template <int Tiles, int Width>
__global__ void __launch_bounds__(block_size, Tiles < 8 ? 2 : 1) gather_kernel(const __grid_constant__ Gather problem) {
  __shared__ int chunk_offsets[most_chunks];
  __shared__ WarpSums warp_sums;
  uint4* const halo = dynamic_shared_memory();
  const Tiling& tiling = problem.tiling;
  const int thread = static_cast<int>(threadIdx.x);
  const int lane = thread % warp_size;

  for (int chunk = thread; chunk < 2 * tiling.steps(); chunk += block_size)
    chunk_offsets[chunk] = tiling.chunk_offset(chunk);
  for (int i = lane; i < 2 * most_channels; i += warp_size)
    warp_sums[thread / warp_size][i / most_channels][i % most_channels] = 0;
  const int first_row = thread - lane + lane % 16;
  const std::array row_starts{tiling.row_start(first_row), tiling.row_start(first_row + 16)};

  for (int item = static_cast<int>(blockIdx.x); item < tiling.items; item += static_cast<int>(gridDim.x)) {
    const Tile tile = tiling.tile(item);
    const uint4* weights =
        problem.weights + item % tiling.phase_count() * tiling.slabs * tiling.steps() * (16 * Tiles) + lane;
    Products<Tiles> products{};
    for (int slab = 0; slab < tiling.slabs; ++slab) {
      __syncthreads();
      stage_region<Does::anything>(problem.source, tiling.halo, tiling.halo_origin(tile), slab * tiling.halo.pitch,
                                   halo);
      __syncthreads();
      multiply_slab<Tiles>(products, halo, row_starts, chunk_offsets + lane / 16, weights, tiling.steps());
      weights += tiling.steps() * 16 * Tiles;
    }
#pragma unroll
    for (int piece = 0; piece < 2 * Tiles; piece += Width)
      write_piece<Tiles, Width>(problem, tile, products, piece, warp_sums);
  }
  __syncthreads();
  if (problem.partials != nullptr) write_partials(problem, warp_sums);
}

/// The widest stores that the channels allow.
auto kernel_for(const Tiling& tiling) {
  const bool by_four = tiling.outputs % 4 == 0;
  const bool by_eight = tiling.outputs % 8 == 0;
  if (tiling.columns() == 16) return by_four ? gather_kernel<2, 4> : gather_kernel<2, 1>;
  if (tiling.columns() == 32 && by_eight) return gather_kernel<4, 8>;
  if (tiling.columns() == 32) return by_four ? gather_kernel<4, 4> : gather_kernel<4, 1>;
  return by_eight ? gather_kernel<8, 8> : gather_kernel<8, 1>;
}

class Problem {
 public:
  explicit Problem(const conv::Forward& args) : Problem(args.window, false, {args.x}, args.w, args.y) {}
  explicit Problem(const conv::BackwardData& args) : Problem(args.window, true, {args.dy}, args.w, args.dx) {}

  explicit Problem(const fused::Conv& args) : Problem(args.window, false, args.stage, args.w, args.y) {
    gather_.ending = args.ending;
    sums_ = args.sums;
    const activation::Kind kind = args.ending.function.kind;
    supported_ &= kind == activation::Kind::relu || kind == activation::Kind::leaky_relu;
  }

  explicit Problem(const fused::ConvBackwardData& args) : Problem(args.window, true, {args.dy}, args.w, args.dz) {
    gather_.gate = args.stage;
    sums_ = args.sums;
  }

  bool is_supported() const { return supported_; }
  std::size_t scratch_bytes() const { return weight_bytes() + 2 * gather_.tiling.outputs * blocks() * sizeof(double); }

  void run(const Context& context) {
    const Tiling& tiling = gather_.tiling;
    gather_.weights = static_cast<uint4*>(context.scratch);
    if (sums_.present()) gather_.partials = reinterpret_cast<double*>(gather_.weights + weight_words(tiling) / 4);
    launch_over(weight_words(tiling), spread_weights_kernel, context.stream, gather_);
    launch(kernel_for(tiling), {.grid = blocks(), .shared_bytes = tiling.halo.chunks() * sizeof(uint4)}, context.stream,
           gather_);
    if (!sums_.present()) return;
    add_up(2 * tiling.outputs, blocks(), Partials{gather_.partials, blocks()},
           norm::StoreSums(sums_, gather_.out.shape, 1, gather_.gate.statistics), context.stream);
  }

 private:
  Problem(const conv::Window& window, bool transposed, const Stage& source, const View& w, const Output& out)
      : gather_{.source = DeviceStage(source), .w = w, .out = out} {
    const std::optional<Tiling> tiling = Tiling::of(window, transposed, source.shape(), w.shape, out.shape);
    supported_ = tiling && weight_words(*tiling) < Index{1} << 24;
    if (tiling) gather_.tiling = *tiling;
  }

  std::size_t weight_bytes() const { return weight_words(gather_.tiling) * sizeof(std::uint32_t); }
  unsigned blocks() const { return grid_size(gather_.tiling.items, gather_.out.device); }

  Gather gather_;
  View sums_;
  bool supported_;
};

const Register forward_row(variant<conv::Forward, Problem>);
const Register backward_data_row(variant<conv::BackwardData, Problem>);
const Register fused_row(variant<fused::Conv, Problem>);
const Register fused_backward_data_row(variant<fused::ConvBackwardData, Problem>);

}  // namespace
}  // namespace whorl::kernels::tensor_core
