// Shuffles samples in a way that the chunk cache can serve.
#pragma once

#include <whorl/core/random.h>
#include <whorl/io/select/dataset.h>

namespace whorl::io::detail {

/// The order of the samples in each epoch.
///
/// The order is normally a full shuffle. That is very slow if samples share compressed chunks or pages of a file, and
/// the data does not fit in the cache. In that case samples that are stored together form a group, and the groups are
/// shuffled, as are the samples within each group. The resulting sequence is cut into lanes, one for each group that
/// the cache can hold, and batches interleave the lanes. Each position in a batch always reads from the same lanes, so
/// different ranks read different groups.
class SampleOrder {
 public:
  SampleOrder(const Dataset& data, Index batch, std::uint64_t seed);

  /// Returns the sample at a position in an epoch's order.
  Index at(Index epoch, Index place);

  /// Returns the number of lanes, which is 0 for a full shuffle.
  Index lanes() const { return lanes_; }
  Index largest_group() const { return largest_group_; }
  /// Whether even one group is more than the cache holds.
  bool outgrows_cache() const { return outgrows_cache_; }

 private:
  /// A rectangle in the two innermost sample axes.
  struct Group {
    Index first;
    Index rows;
    Index row_step;
    Index columns;

    Index size() const { return rows * columns; }
  };

  void add_groups(const Block& block, Range range);
  Index in_sequence(Index place) const;

  Random random_;
  Index samples_;
  std::vector<Group> groups_;
  Index largest_group_ = 1;
  bool outgrows_cache_ = false;
  Index lanes_ = 0;
  Index period_ = 1;  // the number of positions after which the lanes repeat

  Index epoch_ = -1;
  std::vector<Index> ends_;  // where each group ends in the sequence of `epoch_`
};

}  // namespace whorl::io::detail
