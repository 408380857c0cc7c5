// The options that spread a training step over ranks and memory.
#pragma once

#include <whorl/nn/train/training_step.h>

#include <optional>
#include <string>

namespace whorl::workflows {

struct OptionGroup;

/// Only `wire` changes a step's result by more than rounding.
struct StepSettings {
  std::string reduce = "auto";       ///< How gradients are summed: "ring", "hierarchical", "library" or "server".
  std::string wire = "fp32";         ///< The type in which gradients travel: "fp32" or "bf16".
  std::optional<Index> micro_batch;  ///< The most samples that a rank takes in one pass.
  Index split_domain = 1;            ///< The number of ranks that share each sample.
  bool recompute = false;            ///< Saves memory by computing activations again in the backward pass.
  bool shard_optimizer = false;      ///< Each rank keeps and updates only its part of the optimiser's state.

  /// Returns the table of these options, which refers to this object.
  OptionGroup options();
  /// Returns the options for `nn::TrainingStep`. Refuses values that do not go together.
  nn::StepOptions step_options() const;
};

/// `name` must be a value that `StepSettings::reduce` allows.
dist::Algorithm algorithm_named(const std::string& name);

}  // namespace whorl::workflows
