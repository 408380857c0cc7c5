// Halo exchange: a rank's own rows of a field, together with those of its neighbours that an op reads.
#pragma once

#include <whorl/core/boundary.h>
#include <whorl/dist/parallel/partition.h>

#include <optional>

namespace whorl::dist {

/// Copies `rows` of `from` to the rows from `first` on of `to`.
void copy_rows(int axis, const View& from, Range rows, const Output& to, Index first);

inline Shape with_rows(const Shape& shape, int axis, Index rows) {
  Extent extent = shape.space();
  extent[axis] = rows;
  return shape.with_space(extent);
}

class Halo {
 public:
  /// Each rank wants one range of rows, which may reach past any neighbour, and past the edges into the boundary.
  Halo(Partition partition, const std::vector<Range>& wanted, Boundary boundary);

  /// Every rank wants just what it holds.
  bool changes_nothing() const { return changes_nothing_; }
  Shape wanted_shape(const Shape& own) const { return with_rows(own, partition_.axis, wanted_rows_); }

  void gather(const View& own, const Output& wanted) const;
  /// The transpose: adds each wanted row to the row that it stands for.
  void fold(const View& wanted, const Output& own) const;

 private:
  /// Rows that go from one rank's tensor to another's.
  struct Run {
    int from_rank;
    int to_rank;
    Range from;
    Index to_first;
  };

  void move(const std::vector<Run>& runs, const View& from, const Output& to, bool writes_each_row_once) const;

  Partition partition_;
  Index wanted_rows_;
  std::vector<Run> runs_;  // that this rank has a part in
  bool changes_nothing_ = true;
};

}  // namespace whorl::dist
