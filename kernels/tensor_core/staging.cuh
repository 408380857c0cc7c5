// From a tensor to a region of shared memory, through a stage that keeps the size. Cells outside the tensor and
// channels past its last are zero. A thread moves one *piece* of a cell at a time, and always the same channels.
#pragma once

#include <whorl/kernels/tensor_core/tiling.cuh>

namespace whorl::kernels::tensor_core {

/// A bit for each of a thread's pieces: whether it lies in the tensor.
using Pieces = std::uint32_t;
static_assert(most_shared_bytes / 2 / (block_size * 8) <= 32, "pieces have at least eight bytes");

/// Where a thread's pieces of `Width` channels lie.
template <int Width>
struct PieceWalk {
  __device__ PieceWalk(const Region& region, int first_channel, uint4* memory)
      : channel(first_channel + (first_value() & (region.pitch() - 1))),
        first_cell(first_value() >> region.pitch_bits),
        cell_step(block_size * Width >> region.pitch_bits),
        first(reinterpret_cast<Bfloat16*>(memory + region.place_of(first_value() / chunk_values)) +
              first_value() % chunk_values),
        step(block_size * Width >> region.plane_bits) {}

  static __device__ int first_value() { return static_cast<int>(threadIdx.x) * Width; }

  int channel;
  int first_cell;
  int cell_step;
  Bfloat16* first;
  int step;
};

template <int Width>
__device__ Pieces start_pieces(const View& x, const Region& region, const Cell& origin, int first_channel,
                               uint4* memory) {
  const PieceWalk<Width> walk(region, first_channel, memory);
  const bool has_channel = walk.channel < static_cast<int>(x.shape.c);
  const Bfloat16* const from = x.as<Bfloat16>() + (has_channel ? walk.channel : 0);
  Pieces pieces = 0;
  Pieces bit = 1;
  int place = 0;
#pragma unroll 2
  for (int number = walk.first_cell; number < region.cells; number += walk.cell_step, place += walk.step, bit <<= 1U) {
    int z = number;
    const int along = region.grid.sizes[2].peel(z);
    const int y = region.grid.sizes[1].peel(z);
    const Cell cell{origin.n, {origin.at[0] + z, origin.at[1] + y, origin.at[2] + along}};
    const bool inside = has_channel && is_inside(cell.at, x.shape);
    start_copy<2 * Width>(walk.first + place, from + first_value_of(inside ? number_of(cell, x.shape) : 0, x.shape),
                          inside);
    pieces |= inside ? bit : 0;
  }
  return pieces;
}

template <int Width>
__device__ void finish_pieces(const fused::Stage& stage, const Region& region, int first_channel, uint4* memory,
                              Pieces pieces) {
  using A = Access<Bfloat16, Width>;
  const PieceWalk<Width> walk(region, first_channel, memory);
  const fused::Affine<A> affine(stage, pieces != 0 ? walk.channel : 0);
  finish_copies();
#pragma unroll 1
  for (int place = 0; pieces != 0; place += walk.step, pieces >>= 1U) {
    if (pieces % 2 == 1) A::store(walk.first + place, affine.activate(A::load(walk.first + place), stage.slope));
  }
}

/// Starts copying a tensor whose channels divide by four. All threads of the block call it.
__device__ inline Pieces start_staging(const View& x, const Region& region, const Cell& origin, int first_channel,
                                       uint4* memory) {
  return x.shape.c % 8 == 0 ? start_pieces<8>(x, region, origin, first_channel, memory)
                            : start_pieces<4>(x, region, origin, first_channel, memory);
}

/// Waits for all copies, and applies the stage in place. The barrier at its end also says that every warp is done with
/// what it did before.
__device__ inline void finish_staging(const fused::Stage& stage, const Region& region, int first_channel, uint4* memory,
                                      Pieces pieces) {
  if (!stage.changes_values()) {
    finish_copies();
  } else if (stage.x.shape.c % 8 == 0) {
    finish_pieces<8>(stage, region, first_channel, memory, pieces);
  } else {
    finish_pieces<4>(stage, region, first_channel, memory, pieces);
  }
  __syncthreads();
}

}  // namespace whorl::kernels::tensor_core
