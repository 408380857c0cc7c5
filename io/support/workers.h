// The thread pool that reads and decodes data.
#pragma once

#include <whorl/core/shape.h>

#include <functional>

namespace whorl::io::detail {

/// Calls `task(i)` for each i below `count`, on this thread and on the reading threads that are free. May be nested.
/// Throws the error of the lowest i that failed.
///
/// These are not the kernels' threads, which spin for a while when idle and would take the cores from the step.
void parallel_for(Index count, const std::function<void(Index)>& task);

}  // namespace whorl::io::detail
