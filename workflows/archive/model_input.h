// Opening and tiling data for a trained model.
#pragma once

#include <whorl/io/loading/timeline.h>
#include <whorl/nn/infer/trained_model.h>
#include <whorl/workflows/options/option.h>
#include <whorl/workflows/support/context.h>

namespace whorl::workflows {

/// Opens the data on the ranks of `group`, with every sample and cell that the selection's own slice takes. What the
/// selection leaves empty is read as the model's training data was. Of the training's slice, only the choice of
/// components applies. Refuses data whose axes or channels do not fit the model.
io::Dataset open_for(const nn::TrainedModel& model, const io::Selection& given, const dist::Group& group,
                     const Context& context);

/// Does the same for measuring or predicting, which need the region, the resolution and the time step that the model
/// knows. The training's slice applies to the space axes that the selection's slice does not reach. Its step in time
/// goes into the model's `application`, so that no frame is left out.
io::Dataset open_as_trained(nn::TrainedModel& model, const io::Selection& given, const dist::Group& group,
                            const Context& context);

/// Returns a sentence on what the slice leaves out of the files, if it leaves out anything.
Words left_out_by_slice(const io::Dataset& data);

/// Returns a sentence on each part of the files that the model is not measured on.
Words left_out_of(const io::Dataset& data, const nn::TrainedModel& model);

/// Returns the option for `nn::Application::periodic`.
Option applied_periodic_option(std::string& axes);

Option tile_option(std::vector<Index>& tile);

/// Returns the extent of a tile, or nothing if `tile` is empty. A single size stands for all space axes.
std::optional<Extent> tile_for(int dimensions, std::vector<Index> tile);

/// Says that windows leave out the timeline's uneven steps, of which there must be some.
std::string describe_uneven_steps(const io::Dataset& data, const io::detail::Timeline& timeline);

}  // namespace whorl::workflows
