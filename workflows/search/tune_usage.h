// The tables that describe `TuneOptions`.
#pragma once

#include <whorl/workflows/options/usage.h>
#include <whorl/workflows/search/tune.h>

namespace whorl::workflows {

/// Returns the search's own group, followed by the training options that trials can share. They refer to `options`.
Usage tune_usage(TuneOptions& options);

}  // namespace whorl::workflows
