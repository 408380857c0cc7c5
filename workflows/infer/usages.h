// The option table of `predict`, for the command line and for `check`. It refers to `options`.
#pragma once

#include <whorl/workflows/infer/predict.h>
#include <whorl/workflows/options/usage.h>

namespace whorl::workflows {

Usage usage_of(PredictOptions& options);

}  // namespace whorl::workflows
