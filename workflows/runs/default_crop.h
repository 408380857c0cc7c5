// Chooses the crop for fields that are too large to train on whole.
#pragma once

#include <whorl/workflows/runs/train_plan.h>

namespace whorl::workflows {

/// Returns whether some sample is too large for quick steps on the plan's device.
bool has_large_samples(const TrainPlan& plan, const io::Dataset& all);

/// Gives a new run on large samples a crop, and enough crops of each sample for an epoch to cover it. Refuses very
/// large samples for a model that must take them whole, unless the run's length is given.
void choose_crop(TrainPlan& plan, const io::Dataset& all);

}  // namespace whorl::workflows
