// Chooses the default batch size on GPUs, from the memory that a sample takes.
#pragma once

#include <whorl/workflows/runs/train_plan.h>

namespace whorl::workflows {

/// Returns a batch size over all ranks that keeps their GPUs busy, fits their memory and leaves the run enough steps.
/// It is at least `usual`, the default on a CPU. `wanted(times)` returns the batch for `times` as much work as that.
Index batch_for_gpus(const TrainPlan& plan, const io::Dataset& all, const dist::Group& group, Index usual,
                     const std::function<Index(Index times)>& wanted);

/// Throws OutOfMemory if a step on the CPU cannot hold even one large sample. It reads no data, so it fails at once.
void require_room_for_a_sample(const TrainPlan& plan, const io::Dataset& all);

}  // namespace whorl::workflows
