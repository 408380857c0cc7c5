// A convolution as products of 16 x 16 and 16 x 8 matrices, for up to 64 channels in bfloat16.
//
// A block works on a tile of up to 256 *rows*. A row is `fold` neighbouring outputs along x, and its 16 or 32 *columns*
// are their channels: folding fills the tensor core's width when there are few. The inputs that the tile needs, its
// *halo*, lie in shared memory, where what a row reads for one tap in z and y is a run of 16-byte *chunks*. All runs
// together are the depth of the product, two chunks a *step*, and the weights are spread out to match.
//
// Many input channels are taken a *slab* at a time, and many outputs a *group* to a block. A transposed convolution is
// one of stride 1 for each *phase* of its stride.
#pragma once

#include <whorl/kernels/fused/stage.cuh>

#include <optional>

namespace whorl::kernels::tensor_core {

using namespace cuda;

constexpr int most_rows = block_size;
constexpr int chunk_values = 8;
constexpr int most_channels = 64;
constexpr int most_chunks = 128;  ///< Of a row, for one tap in y.
/// Blocks stay for the whole launch, and this many share a multiprocessor.
constexpr int resident_blocks = 2;

/// A box of cells in shared memory. Its chunks are dealt out over planes, so that those of neighbouring rows, which one
/// ldmatrix reads together, lie side by side and so in different banks.
struct Region {
  /// `row_chunks` lie between one row and the next.
  static Region of(Extent size, int pitch, int row_chunks);

  constexpr int size(int axis) const { return grid.sizes[axis].value(); }
  constexpr int pitch() const { return 1 << pitch_bits; }
  constexpr int chunks() const { return plane_chunks << plane_bits; }

  constexpr int place_of(int chunk) const {
    return (chunk & ((1 << plane_bits) - 1)) * plane_chunks + (chunk >> plane_bits);
  }
  /// For a cell at which a row starts. Adding `place_of(chunk)` gives the places of that row's other chunks.
  constexpr int place_of(const Ints& at) const {
    return (((at[0] * size(1) + at[1]) * size(2) + at[2]) << pitch_bits) / chunk_values >> plane_bits;
  }

  Grid grid;
  int cells = 0;
  int pitch_bits = 0;  ///< A cell has 2 ^ pitch_bits values.
  int plane_bits = 0;
  int plane_chunks = 0;
};

struct Tiling {
  /// Empty if the problem does not suit this method. `holds_outputs` leaves room in shared memory for the tile too.
  static std::optional<Tiling> of(const conv::Window& window, bool transposed, const Shape& in, const Shape& w,
                                  const Shape& out, bool holds_outputs);

  constexpr int columns() const { return fold * output_pitch; }
  /// Steps go through the taps in y first, and then on to the next pair of chunks.
  constexpr int steps() const { return chunk_pairs() * taps[1]; }
  constexpr int chunk_pairs() const { return (taps[0] * run_chunks + 1) / 2; }

  /// A tile's first output, counting those of one phase.
  constexpr Cell tile(int item) const {
    const Cell place = tiles.cell(item);
    return {place.n, {place.at[0] * rows[0], place.at[1] * rows[1], place.at[2] * rows[2] * fold}};
  }

  /// The input cell at which a tile's halo starts.
  constexpr Cell halo_origin(const Cell& tile, const Ints& phase = {}) const {
    return {tile.n, each_axis([&](int axis) {
              return transposed
                         ? tile.at[axis] + phases.sizes[axis].quotient(phase[axis] + padding[axis]) - (taps[axis] - 1)
                         : tile.at[axis] * spacing[axis] - padding[axis];
            })};
  }

  /// Where in the halo a row starts, and how far on from there lie its chunks and its next tap in y.
  constexpr int row_start(const Ints& row) const {
    return halo.place_of({row[0] * spacing[0], row[1] * spacing[1], row[2] * fold * spacing[2]});
  }
  constexpr int chunk_offset(int chunk) const {
    const int z = chunk / run_chunks;
    if (z >= taps[0]) return 0;  // the spare half of the last pair, whose weights are zero
    return halo.place_of({z, 0, 0}) + halo.place_of(chunk % run_chunks);
  }
  constexpr int line_offset() const { return halo.place_of({0, 1, 0}); }

  bool transposed;
  Ints padding;
  Ints spacing;  ///< Input cells from one output of a phase to the next.
  Ints taps;     ///< Of one phase.
  Grid phases;
  int inputs;  ///< Channels.
  int outputs;
  int output_pitch;  ///< Channels of a group.
  int fold;
  int slabs;
  int groups;
  Ints rows;  ///< Of a tile: powers of two, with at least two in y and 32 in all.
  int row_count;
  Grid tiles;  ///< Of a sample.
  int items;   ///< Tiles, over all samples.
  Region halo;
  Region outputs_held;
  int run_chunks;
};

}  // namespace whorl::kernels::tensor_core
