// Opening and tiling data for a trained model.
#pragma once

#include <whorl/nn/infer/trained_model.h>
#include <whorl/workflows/options/option.h>
#include <whorl/workflows/support/context.h>

namespace whorl::workflows {

/// Opens the data on the ranks of `group`. What the selection leaves empty is read as the model's training data was.
/// Refuses data whose axes or channels do not fit the model.
io::Dataset open_for(const nn::TrainedModel& model, const io::Selection& selection, const dist::Group& group,
                     const Context& context);

Option tile_option(std::vector<Index>& tile);

/// Returns the extent of a tile, or nothing if `tile` is empty. A single size stands for all space axes.
std::optional<Extent> tile_for(const nn::TrainedModel& model, std::vector<Index> tile);

}  // namespace whorl::workflows
