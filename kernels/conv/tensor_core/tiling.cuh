// The tiling of the tensor-core convolution: an implicit GEMM on mma.m16n8k16, for up to 64 channels in bfloat16.
//
//   - M: a block computes a tile of up to 256 *rows*. A row is `fold` neighbouring outputs along x.
//   - N: the 16 or 32 *columns* are the channels of a row's outputs. Folding fills them when channels are few. More
//     output channels are divided into *groups*, which go to different blocks.
//   - K: the tile's input, its *halo*, is staged in shared memory. For one tap in z and y, a row reads a contiguous
//     *run* of 16-byte *chunks*. All runs together are the GEMM's *depth*, and one mma *step* consumes two chunks. The
//     weights are packed in the same order. Many input channels are staged one *slab* at a time.
//
// A stride s gives an axis s *phases*, which are its positions modulo s.
//
//   - In a forward convolution, each phase in z and y uses only every s-th tap, so the phase can be a slab of its own
//     with stride 1. The halo is then small enough that every warp has rows. This is space-to-depth without a copy.
//   - In a transposed convolution, each phase of the result is a convolution of stride 1. With few channels, several
//     phases are *merged* into a row's columns and share its halo. The other phases go to different blocks.
#pragma once

#include <whorl/kernels/fused/stage.cuh>

#include <optional>

namespace whorl::kernels::tensor_core {

using namespace cuda;

constexpr int max_rows = block_size;
constexpr int chunk_values = 8;
constexpr int max_channels = 64;
constexpr int max_chunks = 128;  ///< The limit on a row's chunks for one tap in y.
/// The number of persistent blocks on each multiprocessor.
constexpr int resident_blocks = 2;

/// The layout of a box of cells in shared memory. Consecutive chunks go to different *planes*, so that the chunks of
/// neighbouring rows, which one ldmatrix reads together, are adjacent and cause no bank conflicts.
struct Region {
  /// `row_chunks` is the distance, in chunks, from one GEMM row to the next.
  static Region of(Extent size, int pitch, int row_chunks);

  constexpr int pitch() const { return 1 << pitch_bits; }
  constexpr int chunks() const { return plane_chunks << plane_bits; }

  constexpr int place_of(int chunk) const {
    return (chunk & ((1 << plane_bits) - 1)) * plane_chunks + (chunk >> plane_bits);
  }
  /// Returns the offset of the row that starts at this cell. Add `place_of(chunk)` for the row's other chunks.
  constexpr int place_of(const Ints& at) const {
    return (((at[0] * size[1] + at[1]) * size[2] + at[2]) << pitch_bits) / chunk_values >> plane_bits;
  }

  /// Returns a cell's coordinates. This is cheaper than Grid's division, and exact for any box that fits shared memory.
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

/// The cells and channels of a field that a Region holds.
struct Placement {
  Cell origin;
  Ints step{1, 1, 1};
  int first_channel;
};

struct Tiling {
  /// Returns nothing if this method cannot run the problem. `stages_dy` leaves room in shared memory for a tile of dy,
  /// which the weight gradient needs.
  static std::optional<Tiling> of(const conv::Window& window, bool transposed, const Shape& in,
                                  const Boundaries& boundaries, const Shape& w, const Shape& out, bool stages_dy);

  constexpr int columns() const { return fold * merged.cells() * output_pitch; }
  /// Returns the mma steps for one slab. The tap in y varies fastest, and then the pair of chunks.
  constexpr int steps() const { return chunk_pairs() * taps[1]; }
  constexpr int chunk_pairs() const { return (taps[0] * run_chunks + 1) / 2; }

  /// Returns a tile's first output, in the coordinates of one phase.
  constexpr Cell tile(int item) const {
    const Cell place = tiles.cell(item);
    return {place.n, {place.at[0] * rows[0], place.at[1] * rows[1], place.at[2] * rows[2] * fold}};
  }

  /// Returns a column's position in the fold (as `n`) and its phase (as `at`), for a block of phase `of_block`.
  constexpr Cell place_of_column(const Ints& of_block, int column) const {
    const Cell place = merged.cell(column / output_pitch);
    return {place.n, each_axis([&](int axis) { return of_block[axis] + place.at[axis] - lead[axis]; })};
  }

  /// Returns the input that a tile reads for one slab, for a block of phase `of_block`.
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
  constexpr int first_channel_of(int slab) const { return slabs.sizes[2].divmod(slab) * halo.pitch(); }

  /// Offsets in the halo: of a row's start, from there to one of the row's chunks, and from one tap in y to the next.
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
  Ints taps;              ///< The taps of one phase.
  Ints first_input;       ///< Where the first tile's halo starts.
  Ints first_late_phase;  ///< From this phase of the result on, the halo starts one cell later.
  Grid phases;            ///< The phases that go to different blocks.
  Grid merged;            ///< The phases that are merged into the columns.
  Ints lead;    ///< How many cells before the result the merged phases start, so that they all read the same inputs.
  int inputs;   ///< The input channels.
  int outputs;  ///< The output channels.
  int output_pitch;  ///< The channels of a group.
  int fold;
  Grid slabs;  ///< The slabs, by phase in z, phase in y and channels.
  int groups;
  Ints rows;  ///< A tile's extent in rows: powers of two, with at least 2 in y and 32 in all.
  int row_count;
  Grid tiles;  ///< The tiles of one sample.
  int items;   ///< The number of tiles in all samples.
  Region halo;
  Region dy_tile;
  int run_chunks;
};

}  // namespace whorl::kernels::tensor_core
