// Domain decomposition: how a field is split between ranks.
#pragma once

#include <whorl/dist/collectives/communicator.h>

namespace whorl {

/// A split along one axis, whose cells are called rows here. Each rank holds its `Shard::part_of` the rows. Fields of
/// equal size are therefore always split alike, and elementwise ops can ignore the split.
struct Partition {
  std::shared_ptr<dist::Communicator> ranks;
  int axis = 0;
  Index rows = 0;  ///< The length of the whole field along `axis`.

  Range part_of(int rank) const { return Shard{.index = rank, .count = ranks->shard().count}.part_of(rows); }
  Range mine() const { return part_of(ranks->shard().index); }

  /// Returns the partition of a field that has `count` rows. Throws if a rank would be left without a row.
  std::shared_ptr<const Partition> with_rows(Index count) const;
};

}  // namespace whorl
