// Parallel loops on the thread pool, with partitions that keep sums deterministic.
#pragma once

#include <whorl/core/shard.h>
#include <whorl/kernels/cpu/thread_pool.h>

#include <algorithm>

namespace whorl::kernels::cpu {

/// With fewer values than this, a thread costs more to wake than it saves.
constexpr Index values_per_thread = 16384;

inline int workers_for(Index items, Index values_each) {
  return static_cast<int>(
      std::clamp<Index>(std::min(items, items * values_each / values_per_thread), 1, max_workers()));
}

/// Calls `body(task, worker)` on whichever worker is free, for independent tasks of uneven cost.
template <class Body>
void parallel_tasks(Index tasks, const Body& body) {
  run_tasks(tasks, std::cref(body));
}

/// Calls `body(range, part)` for equal ranges of the items, at most one range for each worker. The partition depends
/// only on the arguments and the thread count, so partial sums that are kept by part are reproducible bit for bit.
template <class Body>
void parallel_ranges(Index items, Index values_each, const Body& body) {
  const int parts = workers_for(items, values_each);
  parallel_tasks(parts, [&](Index task, int /*worker*/) {
    const auto part = static_cast<int>(task);
    body(Shard{.index = part, .count = parts}.part_of(items), part);
  });
}

/// Divides items into tasks of decreasing size, like OpenMP's guided schedule, so that a fast core does not wait for a
/// slow or busy one. Each round takes half of the remaining items. For example, two workers get 64 items as
/// 16, 16, 8, 8, 4, 4, 2, 2, 2, 2.
///
/// A task goes to whichever worker is free, but its bounds are fixed, so partial sums that are kept by task are
/// reproducible bit for bit.
struct GuidedSchedule {
  static constexpr int max_rounds = 5;

  Index items;
  int workers;
  int rounds = max_rounds;

  static int max_count() { return max_rounds * max_workers(); }
  int count() const { return workers > 1 ? rounds * workers : 1; }

  Range operator[](int task) const {
    const int round = task / workers;
    const auto start_of = [&](int later) {
      return later * workers < count() ? std::min(items, round_up(items - (items >> later), workers)) : items;
    };
    const Range part = Shard{.index = task % workers, .count = workers}.part_of(start_of(round + 1) - start_of(round));
    return {.first = start_of(round) + part.first, .count = part.count};
  }

  /// Calls `body(range, task, worker)` for each task, in parallel.
  template <class Body>
  void for_each_task(const Body& body) const {
    parallel_tasks(count(), [&](Index task, int worker) {
      body((*this)[static_cast<int>(task)], static_cast<int>(task), worker);
    });
  }
};

}  // namespace whorl::kernels::cpu
