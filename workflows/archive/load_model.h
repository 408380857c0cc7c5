// Loading a trained model. A `run` here is a run's folder, its model file, or an encoded file that embeds a model.
#pragma once

#include <whorl/dist/ranks/group.h>
#include <whorl/nn/infer/trained_model.h>
#include <whorl/workflows/options/option.h>

namespace whorl::workflows {

/// Returns the operand that names the run on a command line.
Option run_operand(std::string& run);

/// Returns the path of the file that holds the weights.
std::string model_file_of(const std::string& run);

/// Loads the model on every rank. If one rank cannot, all throw.
nn::TrainedModel load_model(const std::string& run, Device device, nn::Precision precision, const dist::Group& group);

/// Returns the model's file and the data's files, which no output may replace.
Words files_read(const std::string& run, const io::Dataset& data);

}  // namespace whorl::workflows
