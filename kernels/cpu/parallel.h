#pragma once

#include <omp.h>
#include <whorl/core/shard.h>

#include <algorithm>

namespace whorl::kernels::cpu {

/// With fewer values than this, a thread costs more to wake than it saves.
constexpr Index values_per_thread = 16384;

inline int max_workers() { return omp_get_max_threads(); }

inline int workers_for(Index items, Index values_each) {
  return static_cast<int>(
      std::clamp<Index>(std::min(items, items * values_each / values_per_thread), 1, max_workers()));
}

/// Calls `body(range, worker)` for equal runs of the items. The split depends on nothing but the
/// arguments and the thread count, so sums kept by worker repeat bit for bit.
template <class Body>
void parallel_parts(Index items, int workers, const Body& body) {
#pragma omp parallel for schedule(static, 1) if (workers > 1)
  for (int worker = 0; worker < workers; ++worker) {
    body(Shard{.index = worker, .count = workers}.part_of(items), worker);
  }
}

/// The same, on as many workers as the items are worth.
template <class Body>
void parallel_ranges(Index items, Index values_each, const Body& body) {
  parallel_parts(items, workers_for(items, values_each), body);
}

/// Calls `body(task, worker)` on whichever worker is free, for independent tasks of uneven cost.
template <class Body>
void parallel_tasks(Index tasks, const Body& body) {
#pragma omp parallel for schedule(guided) if (tasks > 1)
  for (Index task = 0; task < tasks; ++task) body(task, omp_get_thread_num());
}

}  // namespace whorl::kernels::cpu
