// The option tables of the workflows in this folder, for the command line and for `check`. Each refers to `options`.
#pragma once

#include <whorl/workflows/archive/decode.h>
#include <whorl/workflows/archive/encode.h>
#include <whorl/workflows/options/usage.h>

namespace whorl::workflows {

Usage usage_of(EncodeOptions& options);
Usage usage_of(DecodeOptions& options);

}  // namespace whorl::workflows
