// The option tables of the workflows in this folder, for the command line and for `check`. Each refers to `options`.
#pragma once

#include <whorl/workflows/data/convert.h>
#include <whorl/workflows/options/usage.h>

namespace whorl::workflows {

Usage usage_of(ConvertOptions& options);

}  // namespace whorl::workflows
