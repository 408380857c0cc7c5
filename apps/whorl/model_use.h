// What eval, encode and decode share: a trained model, and data for it.
#pragma once

#include <whorl/apps/whorl/flag.h>
#include <whorl/dist/group.h>
#include <whorl/nn/trained_model.h>

namespace whorl::app {

inline constexpr const char* whole_field_advice = "Each field is taken whole: --slice can choose a part of it.";

Flag run_operand(std::string& run);

/// `run` is a run's folder, or its model file.
nn::TrainedModel load_model(const std::string& run, Device device, nn::Precision precision, const dist::Group& group);

/// Reads as the model's training data was read, where the selection is silent. Refuses data that does not fit.
io::Dataset open_for(const nn::TrainedModel& model, const io::Selection& selection, const dist::Group& group);

/// What no output may replace.
Words files_read(const std::string& run, const io::Dataset& data);

}  // namespace whorl::app
