// The forward pass (fprop) and the input gradient (dgrad) on tensor cores, in the terms of tiling.cuh:
//
//   outputs (rows x columns) = halo (rows x depth) * weights (depth x columns)
//
// A warp computes two lines of 16 rows that are neighbours in y. The halo is double-buffered: the next one is copied
// while the warps multiply.
#include <whorl/kernels/conv/tensor_core/epilogue.cuh>
#include <whorl/kernels/conv/tensor_core/source.cuh>
#include <whorl/kernels/conv/tensor_core/staging.cuh>
#include <whorl/kernels/conv/tensor_core/variant.cuh>

namespace whorl::kernels::tensor_core {
namespace {

/// The offset from a lane's first result to one of its four: eight rows on, one line down, both or neither.
struct ResultOffset {
  Ints along;
  int cells;
};

struct ConvParams {
  Tiling tiling;
  Grid row_pairs;  ///< The tile's rows, in pairs along y.
  std::array<ResultOffset, 4> result_offsets;
  Source source;
  View w;
  Epilogue epilogue;
  uint4* weights;    ///< Packed by phase, group, slab, step, pair of 8-column tiles and lane.
  double* partials;  ///< The norm's partial sums, or null if none are wanted.
};

/// Returns the element of the GEMM's B matrix at (depth, column): a weight, or zero if the filter has none there.
__device__ float packed_weight(const ConvParams& params, const Ints& of_block, int group, int slab, int depth,
                               int column) {
  const Tiling& tiling = params.tiling;
  const auto [folded, phase] = tiling.place_of_column(of_block, column);
  const int step = depth / 16;
  const int chunk = step / tiling.taps[1] * 2 + depth / chunk_values % 2;
  const int along = chunk % tiling.run_chunks * chunk_values + depth % chunk_values;
  const int input = tiling.first_channel_of(slab) + along % tiling.halo.pitch();
  const int output = group * tiling.output_pitch + column % tiling.output_pitch;
  Ints tap{chunk / tiling.run_chunks, step % tiling.taps[1], along / tiling.halo.pitch() - folded * tiling.spacing[2]};
  if (input >= tiling.inputs || output >= tiling.outputs) return 0;
  if (tap[0] >= tiling.taps[0] || tap[2] < 0 || tap[2] >= tiling.taps[2]) return 0;
  for (int axis = 0; axis < 3; ++axis) {
    const int growth = tiling.growth[axis];
    tap[axis] = tiling.transposed
                    ? (phase[axis] + tiling.padding[axis]) % growth + (tiling.taps[axis] - 1 - tap[axis]) * growth
                    : tiling.phase_of_slab(slab)[axis] + tap[axis] * tiling.step[axis];
  }
  if (!is_inside(tap, params.w.shape)) return 0;
  return params.w.as<Bfloat16>()[offset_of({tiling.transposed ? input : output, tap}, params.w.shape) +
                                 (tiling.transposed ? output : input)];
}

constexpr Index weight_words(const Tiling& tiling) {
  return Index{tiling.phases.cells()} * tiling.groups * tiling.slabs.cells() * tiling.steps() * 8 * tiling.columns();
}

/// Packs the weights in the order of mma's B fragments. Columns are permuted so that each lane's results are
/// consecutive channels.
__global__ void pack_weights_kernel(const __grid_constant__ ConvParams params) {
  const Tiling& tiling = params.tiling;
  for (const Index i : each_index(weight_words(tiling))) {
    int rest = static_cast<int>(i);
    const auto next_digit = [&](int base) { return std::exchange(rest, rest / base) % base; };
    const int half = next_digit(2);
    const int tile_of_pair = next_digit(2);
    const int t = next_digit(4);
    const int g = next_digit(8);
    const int tile = 2 * next_digit(tiling.columns() / 16) + tile_of_pair;
    const int depth = 16 * next_digit(tiling.steps()) + 8 * half + 2 * t;
    const int slab = next_digit(tiling.slabs.cells());
    const int group = next_digit(tiling.groups);
    const Ints phase = tiling.phases.cell(rest).at;
    const int column = g / 2 * (tiling.columns() / 4) + 2 * tile + g % 2;
    reinterpret_cast<std::uint32_t*>(params.weights)[i] =
        round_to_bfloat16_pair(packed_weight(params, phase, group, slab, depth, column),
                               packed_weight(params, phase, group, slab, depth + 1, column));
  }
}

/// A warp's accumulators: two lines of 16 rows, by `Tiles` tiles of 8 columns.
template <int Tiles>
using Products = std::array<std::array<std::array<float, 4>, Tiles>, 2>;

template <int Tiles>
__device__ void multiply_step(Products<Tiles>& products, const Fragment& upper, const Fragment& lower,
                              const uint4* weights) {
#pragma unroll
  for (int pair = 0; pair < Tiles / 2; ++pair) {
    const uint4 b = weights[pair * warp_size];
    multiply_add(products[0][2 * pair], upper, b.x, b.y);
    multiply_add(products[0][2 * pair + 1], upper, b.z, b.w);
    multiply_add(products[1][2 * pair], lower, b.x, b.y);
    multiply_add(products[1][2 * pair + 1], lower, b.z, b.w);
  }
}

/// The main loop, which is bound by shared memory's bandwidth. At stride 1, the fragment that the lower line loads for
/// one tap in y is the upper line's fragment for the next tap. `Taps` is the number of taps in y for an unrolled loop
/// that reuses fragments in this way, or 0 for the general loop.
template <int Tiles, int Taps>
__device__ void multiply_slab(Products<Tiles>& products, const Tiling& tiling, const uint4* row, const int* offsets,
                              const uint4* weights) {
  const int line = tiling.line_offset();
#pragma unroll 1
  for (int pair = 0; pair < tiling.chunk_pairs(); ++pair) {
    const uint4* const chunk = row + offsets[2 * pair];
    if constexpr (Taps > 0) {
      Fragment lower = load_matrices<false>(chunk);
#pragma unroll
      for (int tap = 0; tap < Taps; ++tap, weights += 16 * Tiles) {
        const Fragment upper = std::exchange(lower, load_matrices<false>(chunk + (tap + 1) * line));
        multiply_step<Tiles>(products, upper, lower, weights);
      }
    } else {
#pragma unroll 1
      for (int tap = 0; tap < tiling.taps[1]; ++tap, weights += 16 * Tiles) {
        multiply_step<Tiles>(products, load_matrices<false>(chunk + tap * line),
                             load_matrices<false>(chunk + (tap + tiling.spacing[1]) * line), weights);
      }
    }
  }
}

/// Returns the position of one of a row's outputs, relative to the tile's first output.
constexpr Ints output_of(const ConvParams& params, int row_pair, int line, int folded) {
  const auto [z, y, x] = params.row_pairs.cell(row_pair).at;
  const Ints within{z, 2 * y + line, x * params.tiling.fold + folded};
  return each_axis([&](int axis) { return within[axis] * params.tiling.growth[axis]; });
}

/// Returns the cell indices of a lane's four results. `start` is the first result's position within a tile.
__device__ std::array<int, 4> cells_of(const ConvParams& params, const Cell& tile, const Ints& start) {
  const Ints at = each_axis([&](int axis) { return tile.at[axis] * params.tiling.growth[axis] + start[axis]; });
  const unsigned first = number_of({tile.n, at}, params.epilogue.out.shape);
  std::array<int, 4> cells;
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    const ResultOffset& offset = params.result_offsets[i];
    const Ints there = each_axis([&](int axis) { return at[axis] + offset.along[axis]; });
    cells[i] = is_inside(there, params.epilogue.out.shape) ? static_cast<int>(first + offset.cells) : -1;
  }
  return cells;
}

/// Reduces the lanes' sums by channel, and writes this block's partial sums.
template <int Width, bool Packed>
__device__ void write_partials(const ConvParams& params, const LaneEpilogue<Width, Packed>& lane_epilogue, int group) {
  __shared__ float warp_sums[warps_per_block][2][4 * Width];
  const Tiling& tiling = params.tiling;
  const int thread = static_cast<int>(threadIdx.x);
#pragma unroll
  for (int i = 0; i < 2 * Width; ++i) {
    float sum = lane_epilogue.sums[i / Width][i % Width];
    for (int reach = 4; reach < warp_size; reach *= 2) sum += __shfl_xor_sync(~0U, sum, reach);
    if (thread % warp_size < 4) warp_sums[thread / warp_size][i / Width][thread % 4 * Width + i % Width] = sum;
  }
  __syncthreads();
  const int term = thread / tiling.output_pitch;
  const int channel = group * tiling.output_pitch + thread % tiling.output_pitch;
  if (term >= 2 || channel >= tiling.outputs) return;
  double sum = 0;
  for (int column = thread % tiling.output_pitch; column < 4 * Width; column += tiling.output_pitch) {
    for (const auto& of_warp : warp_sums) sum += of_warp[term][column];
  }
  const unsigned phase = blockIdx.y / tiling.groups;
  params.partials[((term * tiling.outputs + channel) * tiling.phases.cells() + phase) * gridDim.x + blockIdx.x] = sum;
}

/// A persistent kernel: each block loops over tiles. blockIdx.y selects a phase and a group.
template <int Tiles, int Taps, bool Packed>
__global__ void __launch_bounds__(block_size, Packed || Tiles == 2 ? resident_blocks : 1)
    conv_kernel(const __grid_constant__ ConvParams params) {
  __shared__ int chunk_offsets[max_chunks];
  const Tiling& tiling = params.tiling;
  const int thread = static_cast<int>(threadIdx.x);
  const int lane = thread % warp_size;
  if (thread < 2 * tiling.chunk_pairs()) chunk_offsets[thread] = tiling.chunk_offset(thread);

  const int group = static_cast<int>(blockIdx.y) % tiling.groups;
  const Ints phase = tiling.phases.cell(static_cast<int>(blockIdx.y) / tiling.groups).at;
  const int column = lane % 4 * 2 * Tiles;
  LaneEpilogue<2 * Tiles, Packed> lane_epilogue(params.epilogue,
                                                group * tiling.output_pitch + column % tiling.output_pitch);
  const Cell place = tiling.place_of_column(phase, column);
  Ints first_output = output_of(params, thread / warp_size * 16 + lane / 4, 0, place.n);
  for (int axis = 0; axis < 3; ++axis) first_output[axis] += place.at[axis];
  const bool has_rows = thread < tiling.row_count;
  if (!has_rows || !lane_epilogue.has_channels()) first_output[0] = static_cast<int>(params.epilogue.out.shape.d);
  const auto [z, y, x] = params.row_pairs.cell(thread / warp_size * 16 + lane % 16).at;
  const int row_start = tiling.row_start({z, 2 * y, x});

  // The copies run one slab ahead of the products.
  int item = static_cast<int>(blockIdx.x);
  Cell tile = tiling.tile(item);
  int buffer = 0;  // the current buffer's offset: 0, or the length of a buffer
  const auto start = [&](int slab) {
    return start_staging(params.source, tiling.halo, tiling.halo_of(tile, phase, slab),
                         dynamic_shared_memory() + buffer);
  };
  PieceMask pieces = start(0);
  const int slabs = tiling.slabs.cells();
  while (item < tiling.items) {
    const auto cells = cells_of(params, tile, first_output);
    const auto side_inputs = lane_epilogue.fetch(params.epilogue, cells);
    const uint4* weights = params.weights + blockIdx.y * slabs * tiling.steps() * 16 * Tiles + lane;
    Products<Tiles> products{};
    for (int slab = 0; slab < slabs; ++slab, weights += tiling.steps() * 16 * Tiles) {
      uint4* const halo = dynamic_shared_memory() + buffer;
      finish_staging(params.source, tiling.halo, tiling.first_channel_of(slab), halo, pieces);
      __syncthreads();  // also ensures that every warp is done with the other buffer
      buffer = tiling.halo.chunks() - buffer;
      const bool is_last = slab + 1 == slabs;
      if (is_last) tile = tiling.tile(item += static_cast<int>(gridDim.x));
      if (item < tiling.items) pieces = start(is_last ? 0 : slab + 1);
      if (has_rows) multiply_slab<Tiles, Taps>(products, tiling, halo + row_start, chunk_offsets + lane / 16, weights);
    }
    lane_epilogue.write(params.epilogue, cells, side_inputs, [&](int i) {
      return Access<Bfloat16, 2 * Tiles>::each([&](int k) { return products[i / 2][k / 2][i % 2 * 2 + k % 2]; });
    });
  }
  if (params.partials != nullptr) write_partials(params, lane_epilogue, group);
}

template <int Tiles>
auto kernel_for(const Tiling& tiling) {
  const int taps = tiling.spacing[1] == 1 ? tiling.taps[1] : 0;
  const bool packed = tiling.outputs % (2 * Tiles) == 0;
  if constexpr (Tiles == 2) {  // few channels
    if (taps == 5) return packed ? &conv_kernel<2, 5, true> : &conv_kernel<2, 5, false>;
    if (taps == 3 && !packed) return &conv_kernel<2, 3, false>;
  }
  if (!packed) return &conv_kernel<Tiles, 0, false>;
  if (taps == 2) return &conv_kernel<Tiles, 2, true>;
  return taps == 3 ? &conv_kernel<Tiles, 3, true> : &conv_kernel<Tiles, 0, true>;
}

class ConvProblem {
 public:
  explicit ConvProblem(const fused::Conv& args)
      : ConvProblem(args.geometry, args.geometry.transposed, args.input, args.w,
                    {.forward = args.epilogue, .out = args.y}, args.sums) {
    const activation::Kind kind = args.epilogue.function.kind;
    supported_ &= kind == activation::Kind::relu || kind == activation::Kind::leaky_relu;
  }

  explicit ConvProblem(const fused::ConvBackwardData& args)
      : ConvProblem(args.geometry, !args.geometry.transposed, {{args.dy}}, args.w,
                    {.backward_stage = args.stage, .out = args.dz}, args.sums) {}

  bool is_supported() const { return supported_; }
  const Tiling& tiling() const { return params_.tiling; }
  std::size_t scratch_bytes() const {
    return source_.scratch_bytes() + weight_words(params_.tiling) * sizeof(std::uint32_t) +
           2 * params_.tiling.outputs * partials_each() * sizeof(double);
  }

  void run(const Context& context) {
    const Tiling& tiling = params_.tiling;
    params_.source = source_.build(context.scratch, context.stream);
    params_.weights = reinterpret_cast<uint4*>(static_cast<std::byte*>(context.scratch) + source_.scratch_bytes());
    if (sums_.present()) params_.partials = reinterpret_cast<double*>(params_.weights + weight_words(tiling) / 4);
    launch_over(weight_words(tiling), pack_weights_kernel, context.stream, params_);
    launch(tiling.columns() == 16 ? kernel_for<2>(tiling) : kernel_for<4>(tiling),
           {.grid = grid_, .shared_bytes = 2 * tiling.halo.chunks() * sizeof(uint4)}, context.stream, params_);
    if (!sums_.present()) return;
    reduce_partials(2 * tiling.outputs, partials_each(), Partials{params_.partials, partials_each()},
                    norm::StoreSums(sums_, params_.epilogue.out.shape, 1, params_.epilogue.backward_stage.statistics),
                    context.stream);
  }

 private:
  ConvProblem(const fused::Geometry& geometry, bool transposed, const fused::Input& input, const View& w,
              Epilogue epilogue, const View& sums)
      : source_(input, geometry.boundaries), sums_(sums) {
    if (epilogue.out.accumulate && !epilogue.side_input().present()) {  // as a residual, the old output is prefetched
      epilogue.forward.residual = epilogue.out;
      epilogue.out.accumulate = false;
    }
    const std::optional<Tiling> tiling = Tiling::of(geometry.window, transposed, input.shape(), geometry.boundaries,
                                                    w.shape, epilogue.out.shape, /*stages_dy=*/false);
    supported_ = tiling && weight_words(*tiling) < Index{1} << 24 && source_.is_possible() &&
                 (!transposed || geometry.needs_no_fold(epilogue.out.shape, input.shape()));
    if (!tiling) return;
    const auto [depth, height, width] = tiling->rows;
    params_ = {.tiling = *tiling, .row_pairs = Grid({depth, height / 2, width}), .w = w, .epilogue = epilogue};
    const Shape& out = epilogue.out.shape;
    for (int i = 0; i < 4; ++i) {
      const Ints offset = output_of(params_, i % 2 * 8, i / 2, 0);
      params_.result_offsets[i] = {.along = offset, .cells = number_of({0, offset}, out)};
    }
    grid_ = grid_for(*tiling, tiling->phases.cells() * tiling->groups, w.device);
  }

  Index partials_each() const { return Index{grid_.x} * params_.tiling.phases.cells(); }

  SourceBuilder source_;
  View sums_;
  ConvParams params_{};
  dim3 grid_;
  bool supported_;
};

const RegisterTensorCore<conv::Forward, ConvProblem> forward_row;
const RegisterTensorCore<conv::BackwardData, ConvProblem> backward_data_row;
const RegisterTensorCore<fused::Conv, ConvProblem> fused_row;
const RegisterTensorCore<fused::ConvBackwardData, ConvProblem> fused_backward_data_row;

}  // namespace
}  // namespace whorl::kernels::tensor_core
