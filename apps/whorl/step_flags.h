#pragma once

#include <whorl/apps/whorl/flag.h>
#include <whorl/nn/training_step.h>

namespace whorl::app {

/// How a step is spread over ranks and memory. None but `wire` changes its result by more than rounding.
struct StepFlags {
  std::string reduce = "auto";
  std::string wire = "fp32";
  std::optional<Index> micro_batch;
  Index split_domain = 1;
  bool recompute = false;
  bool shard_optimizer = false;

  FlagGroup flags();
  /// Refuses flags that do not go together.
  nn::StepOptions options() const;
};

dist::Algorithm algorithm_named(const std::string& name);

}  // namespace whorl::app
