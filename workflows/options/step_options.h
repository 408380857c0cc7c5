#pragma once

#include <whorl/nn/train/training_step.h>
#include <whorl/workflows/options/option.h>

namespace whorl::workflows {

/// How a step is spread over ranks and memory. None but `wire` changes its result by more than rounding.
struct StepSettings {
  std::string reduce = "auto";
  std::string wire = "fp32";
  std::optional<Index> micro_batch;
  Index split_domain = 1;
  bool recompute = false;
  bool shard_optimizer = false;

  OptionGroup options();
  /// Refuses flags that do not go together.
  nn::StepOptions step_options() const;
};

dist::Algorithm algorithm_named(const std::string& name);

}  // namespace whorl::workflows
