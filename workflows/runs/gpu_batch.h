// How large a default batch may grow on a GPU.
#pragma once

#include <whorl/workflows/runs/train_settings.h>

namespace whorl::workflows {

/// The batch over all ranks that keeps their GPUs busy, within their memory and with enough steps left. It is at least
/// `usual`, which is the CPU's default. `wanted` gives the samples that suit so many times a CPU's work.
Index batch_for_gpus(const TrainSettings& settings, const io::Dataset& all, const dist::Group& group, Index usual,
                     const std::function<Index(Index times)>& wanted);

}  // namespace whorl::workflows
