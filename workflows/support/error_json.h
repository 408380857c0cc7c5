// Measured errors as the JSON that workflows print.
#pragma once

#include <whorl/nn/infer/errors.h>
#include <whorl/workflows/support/json.h>
#include <whorl/workflows/support/words.h>

namespace whorl::workflows {

/// Returns the compression ratio if there is one, the errors over all channels, and under "channels" those of each.
Json errors_json(const nn::Evaluation& result, const Words& channels);

/// Returns a sentence for each channel whose VRMSE is not the plain one, given a method's `errors`.
Words remarks_on_vrmse(const Json& errors);

}  // namespace whorl::workflows
