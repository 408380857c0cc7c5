// The ring among the ranks of one host. Each part's sum stays in a slot of shared memory, and what is passed on is the
// right to add to it. So the values are added where they lie, and the system copies nothing.
#pragma once

#include <whorl/core/view.h>
#include <whorl/dist/ranks/group.h>

#include <atomic>

namespace whorl::dist::detail {

class SharedRing {
 public:
  /// Returns once the condition holds.
  using Wait = std::function<void(const std::function<bool()>&)>;

  /// Null on all ranks, unless all can map the same memory.
  static std::unique_ptr<SharedRing> create(const Group& group);

  /// Of float32.
  void sum(const View& values, const Wait& wait);

 private:
  static constexpr Index slot_values = Index{1} << 15;

  struct Place {
    alignas(128) std::atomic<Index> hops;  ///< That this rank has done, over all sums.
    /// They take turns, since a slow rank may still be copying from the last.
    alignas(128) std::array<std::array<float, slot_values>, 2> slots;
  };

  void take_turn(const View& values, const Wait& wait);

  Shard shard_;
  std::shared_ptr<Place> places_;  // one for each rank
  Index turns_ = 0;
};

}  // namespace whorl::dist::detail
