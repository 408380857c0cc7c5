// The positions of tiles and a worker's buffers, which the convolution and its weight gradient both use.
#pragma once

#include <whorl/kernels/conv/cpu/plan.h>
#include <whorl/kernels/cpu/rows.h>

namespace whorl::kernels::implicit_gemm {

struct Tile {
  Index sample;
  Extent first;  ///< The tile's first output.
};

/// A box of cells in one sample.
struct Box {
  Index sample;
  std::array<Range, 3> cells;
};

Tile tile_at(const Plan& plan, Index index);

/// Return the input cells that a tile reads, and the result cells that it writes. Either box may extend outside its
/// field.
Box patch_of(const Plan& plan, const Tile& tile);
Box result_of(const Plan& plan, const Tile& tile);

/// Copies a box of a field into `values`, applying the boundary conditions outside the field. The first `kept_rows` of
/// each plane are not read from the source, but moved from the end of the previous box in `values`.
void fill(const cpu::Source& source, const Shape& field, const Boundaries& boundaries, const Box& box, float* values,
          int worker, Index kept_rows = 0);

/// Concatenates `count` pieces that lie `step` floats apart. Copies whole cache lines, so `row` needs slack at its end.
void join(const float* pieces, Index step, Index count, Index length, float* row);

/// Returns, for each row of a GEMM, the offset at which its input window starts.
std::vector<Index> window_starts(const Plan& plan);

/// The layout of one worker's buffers. Offsets and sizes are in floats.
class Workspace {
 public:
  /// The layouts and offsets of the slabs into which one axis is transformed.
  struct Slabs {
    Lines input;
    Lines output;
    Index inputs;
    Index outputs;
  };

  explicit Workspace(const Plan& plan);

  /// Adds a buffer, and returns its offset.
  Index reserve(Index floats);
  Index size() const { return size_; }

  Index patch() const { return patch_; }
  Index output_tile() const { return output_tile_; }
  const Slabs& slabs(int axis) const { return slabs_[axis]; }

  /// Loads a tile's input. Set `follows` if the memory holds the previous tile's patch, whose overlap is then reused.
  void fill_patch(const cpu::Source& input, const Tile& tile, bool follows, float* memory, int worker) const;
  /// Writes a finished tile to the sink, row by row.
  void store_tile(const Tile& tile, float* memory, cpu::Sink& result, int task) const;

 private:
  const Plan& plan_;
  Index size_ = 0;
  Index patch_;
  Index output_tile_;
  Index row_;
  std::array<Slabs, 3> slabs_{};
};

}  // namespace whorl::kernels::implicit_gemm
