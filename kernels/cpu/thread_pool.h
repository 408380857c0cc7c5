// The thread pool of the CPU kernels.
//
// An OpenMP region ends only when every thread has arrived, so one descheduled thread leaves all the others spinning.
// In this pool the caller waits only for tasks that have started, and idle threads soon sleep.
#pragma once

#include <whorl/core/shape.h>

#include <functional>

namespace whorl::kernels::cpu {

/// Returns the number of threads that run the calling thread's tasks: 1 inside a task or an OpenMP region.
int max_workers();

/// Calls `body(task, worker)` for each task, on whichever worker is free. Rethrows the first exception from any task.
void run_tasks(Index tasks, const std::function<void(Index, int)>& body);

}  // namespace whorl::kernels::cpu
