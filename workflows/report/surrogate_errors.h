// Judging a surrogate's scores against those of baselines that need no model, such as persistence.
#pragma once

#include <whorl/workflows/support/json.h>
#include <whorl/workflows/support/rollout_outcome.h>
#include <whorl/workflows/support/words.h>

namespace whorl::workflows {

/// Returns the names of the baselines in the scores, in order.
Words baselines_of(const Json& scores);

/// Judges the scores' "rollout", if they have one.
RolloutOutcome rollout_outcome(const Json& scores);

struct SurrogateVerdict {
  /// The model's VRMSE is below 1, and at least 1% below every baseline's. Any rollout of it holds.
  bool wins = false;
  std::string text;
};

SurrogateVerdict surrogate_verdict(const Json& scores);

}  // namespace whorl::workflows
