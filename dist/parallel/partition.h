#pragma once

#include <whorl/dist/collectives/communicator.h>

namespace whorl {

/// How the ranks of a group share a field. Along one axis, whose cells are called rows here, each holds its
/// `Shard::part_of`. So fields of one size are always shared alike, and ops that work cell by cell need not know.
struct Partition {
  std::shared_ptr<dist::Communicator> ranks;
  int axis = 0;
  Index rows = 0;  ///< Of the whole field.

  Range part_of(int rank) const { return Shard{.index = rank, .count = ranks->shard().count}.part_of(rows); }
  Range mine() const { return part_of(ranks->shard().index); }

  /// The same for a field of another size. Refuses one that leaves a rank without a row.
  std::shared_ptr<const Partition> with_rows(Index count) const;
};

}  // namespace whorl
