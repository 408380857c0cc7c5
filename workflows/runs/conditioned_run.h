// The parameters and the input fields of a training run.
#pragma once

#include <whorl/io/layouts/catalog.h>
#include <whorl/workflows/runs/train_plan.h>
#include <whorl/workflows/support/words.h>

namespace whorl::workflows {

/// Opens the training data. Fields that are detected, and not named, leave out the input fields.
io::Dataset open_without_inputs(const TrainOptions& options, std::vector<io::detail::Listing> files);

/// Returns the data in the order in which a run splits it. To validate by parameter, the samples of some values from
/// inside the range go last.
io::Dataset ordered_for_validation(const TrainOptions& options, const io::Dataset& all);

/// Refuses conditions that the plan's model cannot take or that the data lacks, and measures the others.
void resolve_conditioning(TrainPlan& plan, const io::Dataset& all, const io::Dataset& training);

/// Returns the lines with which a run introduces its conditions.
Words describe_conditioning(const io::Conditioning& conditioning);

/// Returns a warning for each parameter that leaves the range of the training data in this data.
Words beyond_training(const io::Conditioning& conditioning, const io::Dataset& data);

/// Does the same for one parameter and some values. Returns "" if they lie inside.
std::string beyond_training(const io::Parameter& parameter, const std::vector<double>& values);

/// Returns words such as "Re = 80, 120", with a few of each parameter's values.
std::string describe_values(const Words& parameters, const io::Dataset& data);

}  // namespace whorl::workflows
