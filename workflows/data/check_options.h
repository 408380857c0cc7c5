// Checking a workflow's options against its table.
#pragma once

#include <whorl/workflows/options/usage.h>

namespace whorl::workflows {

/// Throws an InputError unless the options pass the limits, choices and requirements that `usage_of` declares.
template <class Options>
void check_options(Options options) {  // A copy, since a table needs targets that it could set.
  check(usage_of(options));
}

}  // namespace whorl::workflows
