// Loading a trained model, and opening data for it.
#pragma once

#include <whorl/dist/ranks/group.h>
#include <whorl/nn/infer/trained_model.h>
#include <whorl/workflows/options/option.h>

namespace whorl::workflows {

Option run_operand(std::string& run);

Option tile_option(std::vector<Index>& tile);
/// One size stands for all space axes.
std::optional<Extent> tile_for(const nn::TrainedModel& model, std::vector<Index> tile);

/// `run` is a run's folder, its model file, or an encoded file that embeds one.
std::string model_file_of(const std::string& run);
nn::TrainedModel load_model(const std::string& run, Device device, nn::Precision precision, const dist::Group& group);

/// Reads as the model's training data was read, where the selection is silent. Refuses data that does not fit.
io::Dataset open_for(const nn::TrainedModel& model, const io::Selection& selection, const dist::Group& group);

/// What no output may replace.
Words files_read(const std::string& run, const io::Dataset& data);

}  // namespace whorl::workflows
