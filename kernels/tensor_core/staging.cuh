// From a tensor to a region of shared memory, through a stage. Cells outside it and channels past its last are zero.
#pragma once

#include <whorl/kernels/tensor_core/tiling.cuh>

namespace whorl::kernels::tensor_core {

/// The most that a stage may do. Each step costs registers.
enum class Does : std::uint8_t { nothing, keep_size, anything };

/// A thread moves `Width` channels of a cell at a time, and always the same ones.
template <int Width, Does Most>
__device__ void stage_pieces(const DeviceStage& stage, const Region& region, const Cell& origin, int first_channel,
                             uint4* memory) {
  using A = Access<Bfloat16, Width>;
  const int thread = static_cast<int>(threadIdx.x);
  const int place = thread * Width & (region.pitch - 1);
  const int first_cell = thread * Width >> region.pitch_bits;
  const int cell_step = block_size * Width >> region.pitch_bits;
  const int channel = first_channel + place;
  const bool has_channel = channel < stage.x.shape.c;
  const auto for_each_piece = [&](const auto& visit) {
    for (int number = first_cell; number < region.cells; number += cell_step) {
      const Ints at = region.grid.cell(number).at;
      const Cell cell{origin.n, {origin.at[0] + at[0], origin.at[1] + at[1], origin.at[2] + at[2]}};
      const unsigned value = number * region.pitch + place;
      auto* to =
          reinterpret_cast<Bfloat16*>(memory + swizzle(static_cast<int>(value / chunk_values))) + value % chunk_values;
      visit(to, cell, has_channel && is_inside(cell.at, stage.result));
    }
  };

  const bool upsamples = Most == Does::anything && stage.resize == fused::Resize::upsample;
  // Asynchronous copies keep all of a thread's loads in flight at once. The stage then works in place.
  const bool copies = Width > 1 && !upsamples;
  if constexpr (Width > 1) {
    if (copies) {
      for_each_piece([&](Bfloat16* to, const Cell& cell, bool inside) {
        start_copy<2 * Width>(to, stage.x.as<Bfloat16>() + (inside ? offset_of(cell, stage.x.shape) + channel : 0),
                              inside);
      });
      finish_copies();
      if (Most == Does::nothing || !stage.changes_values()) return;
    }
  }
  const fused::Affine<A> affine(stage, has_channel ? channel : 0);
  for_each_piece([&](Bfloat16* to, const Cell& cell, bool inside) {
    if (!inside) {
      if (!copies) A::store(to, {});
    } else if (upsamples) {
      A::store(to, affine.activate(stage.interpolate<A>(cell, channel), stage.slope));
    } else {
      const auto x = copies ? A::load(to) : A::load(stage.x, offset_of(cell, stage.x.shape) + channel);
      A::store(to, affine.activate(x, stage.slope));
    }
  });
}

/// All threads of the block call it, between barriers.
template <Does Most>
__device__ void stage_region(const DeviceStage& stage, const Region& region, const Cell& origin, int first_channel,
                             uint4* memory) {
  if (stage.x.shape.c % 8 == 0) {
    stage_pieces<8, Most>(stage, region, origin, first_channel, memory);
  } else if (stage.x.shape.c % 4 == 0) {
    stage_pieces<4, Most>(stage, region, origin, first_channel, memory);
  } else {
    stage_pieces<1, Most>(stage, region, origin, first_channel, memory);
  }
}

}  // namespace whorl::kernels::tensor_core
