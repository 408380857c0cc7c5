#pragma once

#include <whorl/core/random.h>
#include <whorl/io/select/dataset.h>

namespace whorl::io::detail {

/// The order of the samples in each epoch.
///
/// It is a full shuffle, unless that would be ruinous: samples may share compressed chunks, or pages of a file, and be
/// too many to cache. Then the groups that share are shuffled, and the samples within each. That sequence is cut into
/// as many lanes as the cache has room for a group each, and the batches draw from all lanes at once. A place in the
/// batch keeps to its lanes, so each rank reads groups of its own.
class SampleOrder {
 public:
  SampleOrder(const Dataset& data, Index batch, std::uint64_t seed);

  Index at(Index epoch, Index place);

  /// 0 for a full shuffle.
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
  Index period_ = 1;  // the places after which the lanes come round again

  Index epoch_ = -1;
  std::vector<Index> ends_;  // of the groups in that epoch's sequence
};

}  // namespace whorl::io::detail
