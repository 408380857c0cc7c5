// A convolution as products of 16 x 16 and 16 x 8 matrices, for up to 64 channels in bfloat16.
//
// A block works on a tile of up to 256 *rows*. A row is `fold` neighbouring outputs along x, and its 16 or 32 *columns*
// are their channels: folding fills the tensor core's width when there are few. The inputs that the tile needs, its
// *halo*, lie in shared memory, where what a row reads for one tap in z and y is a run of 16-byte *chunks*. All runs
// together are the depth of the product, two chunks a *step*, and the weights are spread out to match.
//
// Many input channels are taken a *slab* at a time, and many outputs a *group* to a block.
//
// A stride s gives each axis s *phases*, which are its places modulo s.
//
//   - Forward, each phase in z and y meets only every s-th tap, so it can be a slab of its own, of stride 1. The halo
//     is then small enough that every warp has rows. This is space-to-depth, without a copy.
//   - Transposed, each phase of the result is a convolution of stride 1. Where channels are few, several phases are
//     *merged* into the columns of a row and share its halo. The other phases go to different blocks.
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

  constexpr int pitch() const { return 1 << pitch_bits; }
  constexpr int chunks() const { return plane_chunks << plane_bits; }

  constexpr int place_of(int chunk) const {
    return (chunk & ((1 << plane_bits) - 1)) * plane_chunks + (chunk >> plane_bits);
  }
  /// For a cell at which a row starts. Adding `place_of(chunk)` gives the places of that row's other chunks.
  constexpr int place_of(const Ints& at) const {
    return (((at[0] * size[1] + at[1]) * size[2] + at[2]) << pitch_bits) / chunk_values >> plane_bits;
  }

  /// Shorter than Grid's division, and exact for as many cells as shared memory holds.
  constexpr Ints at(int cell) const {
    const int line = high_half(2 * cell, reciprocals[2]);
    const int z = high_half(2 * line, reciprocals[1]);
    return {z, line - z * size[1], cell - line * size[2]};
  }

  Ints size{};
  std::array<std::uint32_t, 3> reciprocals{};  ///< Just over 2 ^ 31 / size.
  int cells = 0;
  int pitch_bits = 0;  ///< A cell has 2 ^ pitch_bits values.
  int plane_bits = 0;
  int plane_chunks = 0;
};

/// Which cells and channels of a field a region holds.
struct Placement {
  Cell origin;
  Ints step{1, 1, 1};
  int first_channel;
};

struct Tiling {
  /// Empty if the problem does not suit this method. `holds_outputs` leaves room in shared memory for the tile too.
  static std::optional<Tiling> of(const conv::Window& window, bool transposed, const Shape& in,
                                  const Boundaries& boundaries, const Shape& w, const Shape& out, bool holds_outputs);

  constexpr int columns() const { return fold * merged.cells() * output_pitch; }
  /// Steps go through the taps in y first, and then on to the next pair of chunks.
  constexpr int steps() const { return chunk_pairs() * taps[1]; }
  constexpr int chunk_pairs() const { return (taps[0] * run_chunks + 1) / 2; }

  /// A tile's first output, counting those of one phase.
  constexpr Cell tile(int item) const {
    const Cell place = tiles.cell(item);
    return {place.n, {place.at[0] * rows[0], place.at[1] * rows[1], place.at[2] * rows[2] * fold}};
  }

  /// Which of a row's folded outputs a column belongs to, and its phase, in a block that has the phase `of_block`.
  constexpr Cell place_of_column(const Ints& of_block, int column) const {
    const Cell place = merged.cell(column / output_pitch);
    return {place.n, each_axis([&](int axis) { return of_block[axis] + place.at[axis] - lead[axis]; })};
  }

  /// The input that a tile reads for one slab, in a block that has the phase `of_block`.
  constexpr Placement halo_of(const Cell& tile, const Ints& of_block, int slab) const {
    const Ints origin = each_axis([&](int axis) {
      const int shift = first_input[axis] + (of_block[axis] >= first_late_phase[axis] ? 1 : 0);
      return tile.at[axis] * spacing[axis] * step[axis] + shift + phase_of_slab(slab)[axis];
    });
    return {.origin = {tile.n, origin}, .step = step, .first_channel = first_channel_of(slab)};
  }
  constexpr Ints phase_of_slab(int slab) const {
    const Ints at = slabs.cell(slab).at;
    return {at[0], at[1], 0};
  }
  constexpr int first_channel_of(int slab) const { return slabs.sizes[2].peel(slab) * halo.pitch(); }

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
  Ints step;              ///< Input cells from one cell of the halo to the next.
  Ints spacing;           ///< Cells of the halo from one output of a phase to the next.
  Ints growth;            ///< Cells of the result from one output of a phase to the next.
  Ints taps;              ///< Of one phase.
  Ints first_input;       ///< Where the first tile's halo starts.
  Ints first_late_phase;  ///< From this phase of the result on, it starts one cell later.
  Grid phases;            ///< Those that go to different blocks.
  Grid merged;
  Ints lead;   ///< Cells before the result at which merged phases start, so that they all read the same inputs.
  int inputs;  ///< Channels.
  int outputs;
  int output_pitch;  ///< Channels of a group.
  int fold;
  Grid slabs;  ///< By phase in z, phase in y, and channels.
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
