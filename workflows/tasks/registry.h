// The tasks, each of which is defined in its own file.
#pragma once

#include <whorl/workflows/runs/task.h>

namespace whorl::workflows {

const Task& autoencode_task();
const Task& next_step_task();
const Task& defilter_task();
const Task& regress_task();

}  // namespace whorl::workflows
