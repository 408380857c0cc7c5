// A convolution as products of 16 x 16 and 16 x 8 matrices, for up to 64 channels in bfloat16.
//
// A block works on a tile of 256 *rows*. A row is `fold` neighbouring outputs along x, and its *columns* are their
// channels: folding fills the tensor core's width when there are few. The inputs that the tile needs, its *halo*, lie
// in shared memory channels-last, so what a row reads for one tap in z and y is one run of 16-byte *chunks*. All runs
// together are the depth of the product, two chunks a *step*, and the weights are spread out to match.
//
// Many channels are taken a *slab* at a time. A transposed convolution is one of stride 1 for each *phase* of its
// stride.
#pragma once

#include <whorl/kernels/fused/stage.cuh>

#include <optional>

namespace whorl::kernels::tensor_core {

using namespace cuda;
using fused::DeviceStage;

constexpr int tile_rows = block_size;
constexpr int chunk_values = 8;
constexpr int most_channels = 64;
constexpr int most_chunks = 512;

/// A box of cells in shared memory.
struct Region {
  static Region of(const Extent& size, int pitch) {
    return {Grid(size), static_cast<int>(volume(size)), pitch, std::countr_zero(static_cast<unsigned>(pitch))};
  }

  Grid grid;
  int cells = 0;
  int pitch = 0;  ///< Values a cell: a power of two.
  int pitch_bits = 0;

  constexpr int size(int axis) const { return grid.sizes[axis].value(); }
  constexpr int chunks() const { return static_cast<int>(round_up(cells * pitch, 8 * chunk_values)) / chunk_values; }
};

/// Where a chunk is kept. It spreads rows that lie 2, 4 or 8 chunks apart over all banks.
constexpr int swizzle(int chunk) { return chunk ^ (chunk >> 3 & 7); }

/// One block's piece of work.
struct Tile {
  int n;
  Ints phase;
  Ints first;  ///< Its first output, counting those of its phase.
};

struct Tiling {
  /// Empty if the problem does not suit this method. `extra_bytes` of shared memory are needed for each column.
  static std::optional<Tiling> of(const conv::Window& window, bool transposed, const Shape& in, const Shape& w,
                                  const Shape& out, int extra_bytes = 0);

  constexpr int columns() const { return fold * output_pitch; }
  constexpr int steps() const { return (chunks + 1) / 2; }
  constexpr int phase_count() const {
    return phases.sizes[0].value() * phases.sizes[1].value() * phases.sizes[2].value();
  }

  constexpr Tile tile(int item) const {
    const Cell phase = phases.cell(item);
    const Cell place = tiles.cell(phase.n);
    const auto first = [&](int axis) { return place.at[axis] * rows.sizes[axis].value(); };
    return {.n = place.n, .phase = phase.at, .first = {first(0), first(1), first(2) * fold}};
  }

  /// The input cell at which a tile's halo starts.
  constexpr Cell halo_origin(const Tile& tile) const {
    return {tile.n, each_axis([&](int axis) {
              return transposed ? tile.first[axis] + phases.sizes[axis].quotient(tile.phase[axis] + padding[axis]) -
                                      (taps[axis] - 1)
                                : tile.first[axis] * spacing[axis] - padding[axis];
            })};
  }

  /// The output cell of one of a row's folded outputs.
  constexpr Cell output(const Tile& tile, int row, int folded) const {
    Ints at = rows.cell(row).at;
    at[2] = at[2] * fold + folded;
    return {tile.n, each_axis([&](int axis) {
              return (tile.first[axis] + at[axis]) * phases.sizes[axis].value() + tile.phase[axis];
            })};
  }

  /// The chunk of the halo at which a row starts, and how far on from there each of its chunks lies.
  constexpr int row_start(int row) const {
    const auto [z, y, x] = rows.cell(row).at;
    return ((z * spacing[0] * halo.size(1) + y * spacing[1]) * halo.size(2) + x * fold * spacing[2]) * halo.pitch /
           chunk_values;
  }
  constexpr int chunk_offset(int chunk) const {
    if (chunk >= chunks) return 0;  // the spare half of the last step, whose weights are zero
    const auto [z, y, along] = runs.cell(chunk).at;
    return (z * halo.size(1) + y) * halo.size(2) * halo.pitch / chunk_values + along;
  }

  bool transposed;
  Ints padding;
  Ints spacing;  ///< Input cells from one output of a phase to the next.
  Ints taps;     ///< Of one phase.
  Grid phases;
  int inputs;  ///< Channels.
  int outputs;
  int output_pitch;
  int fold;
  int slabs;
  Grid rows;   ///< Of a tile.
  Grid tiles;  ///< Of a sample.
  int items;   ///< Tiles, over all samples and phases.
  Region halo;
  Grid runs;  ///< A row's chunks: taps in z and y, then along the run.
  int chunks;
};

}  // namespace whorl::kernels::tensor_core
