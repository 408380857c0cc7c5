// Judging a surrogate's scores against those of baselines that need no model, such as persistence.
#pragma once

#include <whorl/workflows/support/json.h>
#include <whorl/workflows/support/words.h>

namespace whorl::workflows {

/// Returns the names of the baselines in the scores, in order.
Words baselines_of(const Json& scores);

/// Returns whether the model's VRMSE is at least 1% below that of every baseline that can be fairly compared.
bool beats_baselines(const Json& scores);

/// Returns a sentence on whether the model beats the baselines.
std::string surrogate_verdict(const Json& scores);

}  // namespace whorl::workflows
