// Stages a Source in shared memory with cp.async. Boundary conditions, up-sampling and concatenation only change the
// addresses that are read, and the norm and the activation are then applied in place. Cells and channels outside the
// tensor are zero. A *piece* is one cp.async: 4 or 8 channels of a cell. A thread always copies the same channels.
#pragma once

#include <whorl/kernels/conv/tensor_core/source.cuh>
#include <whorl/kernels/conv/tensor_core/tiling.cuh>

namespace whorl::kernels::tensor_core {

/// Bit i is set if a thread's i-th piece lies inside the tensor.
using PieceMask = std::uint32_t;
static_assert(max_shared_bytes / 2 / (block_size * 8) <= 32, "pieces have at least eight bytes");

/// The positions and strides of a thread's pieces of `Width` channels.
template <int Width>
struct PieceCursor {
  __device__ PieceCursor(const Region& region, int first_channel, uint4* memory)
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
__device__ PieceMask start_pieces(const Source& source, const Region& region, const Placement& placement,
                                  uint4* memory) {
  const PieceCursor<Width> cursor(region, placement.first_channel, memory);
  const Source::Part& part = source.part_with(cursor.channel);
  const View& x = part.stage.x;
  const int channel = cursor.channel - part.first_channel;
  // A thread beyond the last channel sees an empty tensor. Addresses outside the tensor are computed but not read.
  const Shape field{
      .d = channel < x.shape.c ? source.edges[0].size : 0, .h = source.edges[1].size, .w = source.edges[2].size};
  const auto first = reinterpret_cast<std::uintptr_t>(x.data) + channel * sizeof(Bfloat16);
  const auto cell_bytes = static_cast<std::uint32_t>(x.shape.c * sizeof(Bfloat16));
  PieceMask pieces = 0;
  PieceMask bit = 1;
  SharedAddress to = shared_address(cursor.first);
#pragma unroll 1
  for (int number = cursor.first_cell; number < region.cells; number += cursor.cell_step) {
    const Ints within = region.at(number);
    Ints at = each_axis([&](int axis) { return placement.origin.at[axis] + within[axis] * placement.step[axis]; });
    if (source.has_boundaries) at = each_axis([&](int axis) { return source.edges[axis].cell_at(at[axis]); });
    const bool inside = is_inside(at, field);
    at = each_axis([&](int axis) { return at[axis] >> part.doublings[axis]; });
    const auto cell = static_cast<std::uint32_t>(number_of({placement.origin.n, at}, x.shape));
    start_copy<2 * Width>(to, first + std::uintptr_t{cell} * cell_bytes, inside);
    if (inside) pieces |= bit;
    bit <<= 1U;
    to += cursor.step * sizeof(Bfloat16);
  }
  return pieces;
}

template <int Width>
__device__ void finish_pieces(const Source& source, const Region& region, int first_channel, uint4* memory,
                              PieceMask pieces) {
  using A = Access<Bfloat16, Width>;
  const PieceCursor<Width> cursor(region, first_channel, memory);
  const Source::Part& part = source.part_with(cursor.channel);
  const auto change_each = [&](const auto& change) {
    finish_copies();
#pragma unroll 1
    for (int place = 0; pieces != 0; place += cursor.step, pieces >>= 1U) {
      if (pieces % 2 == 1) A::store(cursor.first + place, change(A::load(cursor.first + place)));
    }
  };
  if (part.stage.silu) {
    change_each([](const A::Values& x) { return A::each([&](int k) { return activation::quick_silu(x[k]); }); });
  } else if (part.stage.changes_values()) {
    const fused::Affine<A> affine(part.stage, pieces != 0 ? cursor.channel - part.first_channel : 0);
    change_each([&](const A::Values& x) { return affine.activate(x, part.stage.slope); });
  }
}

/// Starts the asynchronous copies. All threads of the block must call this.
__device__ inline PieceMask start_staging(const Source& source, const Region& region, const Placement& placement,
                                          uint4* memory) {
  return source.divides_by_eight ? start_pieces<8>(source, region, placement, memory)
                                 : start_pieces<4>(source, region, placement, memory);
}

/// Waits for this thread's copies, and applies the norm and the activation. Other threads see the values after a
/// barrier.
__device__ inline void finish_staging(const Source& source, const Region& region, int first_channel, uint4* memory,
                                      PieceMask pieces) {
  if (source.changes_values && source.divides_by_eight) {
    finish_pieces<8>(source, region, first_channel, memory, pieces);
  } else if (source.changes_values) {
    finish_pieces<4>(source, region, first_channel, memory, pieces);
  }
  finish_copies();
}

}  // namespace whorl::kernels::tensor_core
