// The lines with which `train` says what it is about to do.
#pragma once

#include <whorl/workflows/runs/training_recipe.h>
#include <whorl/workflows/support/context.h>

namespace whorl::workflows {

struct RunSummary {
  const TrainPlan& plan;
  const Split& data;
  const nn::TrainedModel& model;
  Device device;
  nn::Precision precision;
  Index weights;
  std::optional<Index> reservoir;  ///< The samples that it holds, if the run is online.

  void say(const Context& context) const;
};

}  // namespace whorl::workflows
