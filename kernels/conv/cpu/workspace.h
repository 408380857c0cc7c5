// What the convolution and its weight gradient share: where the bricks lie, and one worker's buffers.
#pragma once

#include <whorl/kernels/conv/cpu/plan.h>
#include <whorl/kernels/cpu/rows.h>

namespace whorl::kernels::implicit_gemm {

struct Brick {
  Index sample;
  Extent first;  ///< Output.
};

/// Some of one sample's cells.
struct Box {
  Index sample;
  std::array<Range, 3> cells;
};

Brick brick_at(const Plan& plan, Index index);

/// The cells that a brick reads, and those that it gives. Both may reach outside their fields.
Box patch_of(const Plan& plan, const Brick& brick);
Box result_of(const Plan& plan, const Brick& brick);

/// Writes a box of a field's cells, with what the boundaries put outside the field. The first
/// `kept_rows` of each plane are not read again: they are the last ones of the box that the memory holds.
void fill(const cpu::Source& source, const Shape& field, const Boundaries& boundaries, const Box& box, float* values,
          int worker, Index kept_rows = 0);

/// Joins pieces that lie `step` apart. Whole cache lines are copied, into the slack at the end.
void join(const float* pieces, Index step, Index count, Index length, float* row);

/// Where the window of each of a leaf's outputs starts.
std::vector<Index> window_starts(const Plan& plan);

/// Places in a worker's memory, in floats.
class Workspace {
 public:
  /// The slabs that one axis is split into.
  struct Split {
    Lines input;
    Lines output;
    Index inputs;
    Index outputs;
  };

  explicit Workspace(const Plan& plan);

  /// Adds a buffer, and returns its place.
  Index reserve(Index floats);
  Index size() const { return size_; }

  Index patch() const { return patch_; }
  Index brick() const { return brick_; }
  const Split& split(int axis) const { return splits_[axis]; }

  /// `follows` says that the memory holds the patch of the brick with the index before.
  void fill_patch(const cpu::Source& input, const Brick& brick, bool follows, float* memory, int worker) const;
  /// Hands the brick's rows to the sink.
  void deliver(const Brick& brick, float* memory, cpu::Sink& result, int share) const;

 private:
  const Plan& plan_;
  Index size_ = 0;
  Index patch_;
  Index brick_;
  Index row_;
  std::array<Split, 3> splits_{};
};

}  // namespace whorl::kernels::implicit_gemm
