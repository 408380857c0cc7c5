// A ring all-reduce through shared memory, for the ranks of one host. Each part's running sum stays in one slot, and
// the ranks add to that slot one after another, so no message is copied.
#pragma once

#include <whorl/core/view.h>
#include <whorl/dist/ranks/group.h>

#include <atomic>

namespace whorl::dist::detail {

class SharedRing {
 public:
  /// A function that returns once the given condition holds.
  using Wait = std::function<void(const std::function<bool()>&)>;

  /// Returns null on every rank if any rank cannot map the shared memory.
  static std::unique_ptr<SharedRing> create(const Group& group);

  /// Sums float32 `values` over the ranks, in place.
  void sum(const View& values, const Wait& wait);

 private:
  static constexpr Index slot_values = Index{1} << 15;

  struct RankMemory {
    alignas(128) std::atomic<Index> hops;  ///< The hops that this rank has completed, over all sums.
    /// Successive chunks alternate between two slots, since a slow rank may still be copying the previous chunk.
    alignas(128) std::array<std::array<float, slot_values>, 2> slots;
  };

  void sum_chunk(const View& values, const Wait& wait);

  Shard shard_;
  std::shared_ptr<RankMemory> memory_;  // one for each rank
  Index chunks_ = 0;
};

}  // namespace whorl::dist::detail
