#include <whorl/workflows/tasks/registry.h>

namespace whorl::workflows {

std::span<const Task* const> all_tasks() {
  static const std::array tasks{&autoencode_task(), &next_step_task(), &defilter_task(), &regress_task()};
  return tasks;
}

}  // namespace whorl::workflows
