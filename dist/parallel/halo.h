// Halo exchange: gives a rank its own rows of a split field, together with the neighbours' rows that an op reads.
#pragma once

#include <whorl/core/boundary.h>
#include <whorl/dist/parallel/partition.h>

#include <optional>

namespace whorl::dist {

/// Copies `rows` of `from` into `to`, starting at row `first`. Rows are counted along `axis`.
void copy_rows(int axis, const View& from, Range rows, const Output& to, Index first);

/// Returns `shape` with its length along `axis` set to `rows`.
inline Shape with_rows(const Shape& shape, int axis, Index rows) {
  Extent extent = shape.space();
  extent[axis] = rows;
  return shape.with_space(extent);
}

/// The messages of one halo exchange, and of its gradient.
class Halo {
 public:
  /// `wanted` holds one range of rows per rank. A range may extend past the nearest neighbour, and past the field's
  /// edges, where `boundary` decides the values.
  Halo(Partition partition, const std::vector<Range>& wanted, Boundary boundary);

  /// Returns whether every rank wants exactly the rows that it holds.
  bool changes_nothing() const { return changes_nothing_; }
  Shape wanted_shape(const Shape& own) const { return with_rows(own, partition_.axis, wanted_rows_); }

  /// Fills `wanted` from this rank's `own` rows and from the other ranks' rows.
  void gather(const View& own, const Output& wanted) const;
  /// The transpose of `gather`: adds each row of `wanted` to the row that it was copied from.
  void fold(const View& wanted, const Output& own) const;

 private:
  /// Consecutive rows that go from one rank's tensor to another's.
  struct Run {
    int from_rank;
    int to_rank;
    Range from;
    Index to_first;
  };

  void move(const std::vector<Run>& runs, const View& from, const Output& to, bool writes_each_row_once) const;

  Partition partition_;
  Index wanted_rows_;
  std::vector<Run> runs_;  // only those that this rank sends or receives
  bool changes_nothing_ = true;
};

}  // namespace whorl::dist
