// The report's statistics, as `eval --json` prints them. docs/report.md defines each.
#pragma once

#include <whorl/nn/infer/evaluation.h>
#include <whorl/workflows/report/reconstructions.h>
#include <whorl/workflows/support/output.h>

namespace whorl::workflows {

/// Any `ratio`, the errors over all channels, and under `channels` those of each.
Json errors_json(const nn::Evaluation& result, const Words& channels);

Json physics_json(const Reconstructions& some, const nn::Architecture& architecture,
                  const std::optional<physics::PatchPod>& pod);

/// A sentence on which of the model and POD is closer. Empty without a POD.
std::string verdict_on(const Json& physics);

/// "patch POD" for "pod", "mean field" for "mean_field"
std::string label_of(const std::string& method);

}  // namespace whorl::workflows
