// From a source to a region of shared memory. Boundaries, up-sampling and joining only change the addresses that are
// read; the norm and the activation follow in place. Cells outside the tensor and channels past its last are zero.
// A thread moves one *piece* of a cell at a time, and always the same channels.
#pragma once

#include <whorl/kernels/conv/tensor_core/source.cuh>
#include <whorl/kernels/conv/tensor_core/tiling.cuh>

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
__device__ Pieces start_pieces(const Source& source, const Region& region, const Placement& placement, uint4* memory) {
  const PieceWalk<Width> walk(region, placement.first_channel, memory);
  const Source::Part& part = source.part_with(walk.channel);
  const View& x = part.stage.x;
  const int channel = walk.channel - part.first_channel;
  // A thread without a channel finds the tensor empty. Addresses outside it are worked out but not used.
  const Shape field{
      .d = channel < x.shape.c ? source.edges[0].size : 0, .h = source.edges[1].size, .w = source.edges[2].size};
  const auto first = reinterpret_cast<std::uintptr_t>(x.data) + channel * sizeof(Bfloat16);
  const auto cell_bytes = static_cast<std::uint32_t>(x.shape.c * sizeof(Bfloat16));
  Pieces pieces = 0;
  Pieces bit = 1;
  SharedAddress to = shared_address(walk.first);
#pragma unroll 1
  for (int number = walk.first_cell; number < region.cells; number += walk.cell_step) {
    const Ints within = region.at(number);
    Ints at = each_axis([&](int axis) { return placement.origin.at[axis] + within[axis] * placement.step[axis]; });
    if (source.has_boundaries) at = each_axis([&](int axis) { return source.edges[axis].cell_at(at[axis]); });
    const bool inside = is_inside(at, field);
    at = each_axis([&](int axis) { return at[axis] >> part.doublings[axis]; });
    const auto cell = static_cast<std::uint32_t>(number_of({placement.origin.n, at}, x.shape));
    start_copy<2 * Width>(to, first + std::uintptr_t{cell} * cell_bytes, inside);
    if (inside) pieces |= bit;
    bit <<= 1U;
    to += walk.step * sizeof(Bfloat16);
  }
  return pieces;
}

template <int Width>
__device__ void finish_pieces(const Source& source, const Region& region, int first_channel, uint4* memory,
                              Pieces pieces) {
  using A = Access<Bfloat16, Width>;
  const PieceWalk<Width> walk(region, first_channel, memory);
  const Source::Part& part = source.part_with(walk.channel);
  const auto change_each = [&](const auto& change) {
    finish_copies();
#pragma unroll 1
    for (int place = 0; pieces != 0; place += walk.step, pieces >>= 1U) {
      if (pieces % 2 == 1) A::store(walk.first + place, change(A::load(walk.first + place)));
    }
  };
  if (part.stage.silu) {
    change_each([](const A::Values& x) { return A::each([&](int k) { return activation::quick_silu(x[k]); }); });
  } else if (part.stage.changes_values()) {
    const fused::Affine<A> affine(part.stage, pieces != 0 ? walk.channel - part.first_channel : 0);
    change_each([&](const A::Values& x) { return affine.activate(x, part.stage.slope); });
  }
}

/// Starts the copies. All threads of the block call it.
__device__ inline Pieces start_staging(const Source& source, const Region& region, const Placement& placement,
                                       uint4* memory) {
  return source.divides_by_eight ? start_pieces<8>(source, region, placement, memory)
                                 : start_pieces<4>(source, region, placement, memory);
}

/// Waits for this thread's copies, and applies the stages to them. Other threads see them after a barrier.
__device__ inline void finish_staging(const Source& source, const Region& region, int first_channel, uint4* memory,
                                      Pieces pieces) {
  if (source.changes_values && source.divides_by_eight) {
    finish_pieces<8>(source, region, first_channel, memory, pieces);
  } else if (source.changes_values) {
    finish_pieces<4>(source, region, first_channel, memory, pieces);
  }
  finish_copies();
}

}  // namespace whorl::kernels::tensor_core
