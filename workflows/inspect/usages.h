// The option table of `inspect`, for the command line and for `check`. It refers to `options`.
#pragma once

#include <whorl/workflows/inspect/inspect.h>
#include <whorl/workflows/options/usage.h>

namespace whorl::workflows {

Usage usage_of(InspectOptions& options);

}  // namespace whorl::workflows
