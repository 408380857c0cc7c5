// A surrogate's errors beside those of baselines that need no model, such as persistence.
#pragma once

#include <whorl/dist/ranks/group.h>
#include <whorl/nn/infer/trained_model.h>
#include <whorl/workflows/support/json.h>
#include <whorl/workflows/support/words.h>

namespace whorl::workflows {

struct SurrogateSampling {
  std::optional<Index> leads;  ///< How many steps each rollout takes. Default: up to 20.
  Index most_examples = std::numeric_limits<Index>::max();
};

/// Returns the scores: the model's errors, each baseline's under its name, and a next-step model's "rollout".
Json surrogate_errors_json(const nn::TrainedModel& model, const io::Dataset& data, Device device,
                           const dist::Group& group, const SurrogateSampling& options);

/// Returns the names of the baselines in the scores, in order.
Words baselines_of(const Json& scores);

/// Returns whether the model's VRMSE is at least 1% below that of every baseline that can be fairly compared.
bool beats_baselines(const Json& scores);

/// Returns a sentence on whether the model beats the baselines.
std::string surrogate_verdict(const Json& scores);

}  // namespace whorl::workflows
