// Telling a run of `whorl rl`, whose report that command writes itself, from a run of `train`.
#pragma once

#include <whorl/workflows/runs/run_folder.h>

namespace whorl::workflows {

/// Returns whether `whorl rl` wrote the checkpoint that has this metadata.
inline bool is_closure_run(const Metadata& run) { return run.contains("held-out") && run.contains("updates"); }

}  // namespace whorl::workflows
