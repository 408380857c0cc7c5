// How a surrogate compares with what needs no model: as `eval --json` prints it, and as the report shows it.
#pragma once

#include <whorl/nn/infer/trained_model.h>
#include <whorl/workflows/support/output.h>

namespace whorl::workflows {

struct SkillOptions {
  std::optional<Index> leads;  ///< Of the rollouts. Default: up to 20.
  Index most_examples = std::numeric_limits<Index>::max();
};

/// The model's errors, those of each baseline under its name, and for next-step the `rollout`.
Json skill_json(const nn::TrainedModel& model, const io::Dataset& data, Device device, const dist::Group& group,
                const SkillOptions& options);

/// Those that it has, in order.
Words baselines_of(const Json& skill);
bool beats_baselines(const Json& skill);
std::string verdict_on_skill(const Json& skill);

}  // namespace whorl::workflows
