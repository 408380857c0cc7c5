#include <whorl/workflows/options/usage.h>

namespace whorl::workflows {

std::vector<const Option*> Usage::options() const {
  std::vector<const Option*> all;
  for (const OptionGroup& group : groups) {
    for (const Option& flag : group.options) all.push_back(&flag);
  }
  return all;
}

}  // namespace whorl::workflows
