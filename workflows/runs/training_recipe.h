// From resolved settings to the library's objects.
#pragma once

#include <whorl/io/loading/loader.h>
#include <whorl/nn/infer/trained_model.h>
#include <whorl/nn/train/fit.h>
#include <whorl/workflows/runs/train_settings.h>

namespace whorl::workflows {

struct Split {
  io::Dataset training;
  std::optional<io::Dataset> validation;
};

Split split_data(const TrainSettings& settings, const io::Dataset& all, const dist::Group& group);

/// Reads the data, or a sample of it, so that a bad value stops the run now and not hours into it.
io::Normalization measure_normalization(const TrainSettings& settings, const Split& data, const dist::Group& group);

io::LoaderOptions training_loader(const TrainSettings& settings, const nn::TrainedModel& model, const io::Dataset& data,
                                  const dist::Group& group);
io::LoaderOptions validation_loader(const TrainSettings& settings, io::LoaderOptions training);
/// "roll,reflect; a mirror in z changes the sign of w"
std::string describe_augmentation(const TrainSettings& settings, const io::Dataset& data);

nn::LossFunction make_loss(const TrainSettings& settings, const nn::TrainedModel& model, const io::Dataset& data,
                           Device device);
std::unique_ptr<nn::Optimizer> make_optimizer(const TrainSettings& settings, const nn::Parameters& parameters);
nn::FitOptions fit_options(const TrainSettings& settings);

/// How many of its samples the statistics come from.
Index measured_samples(const TrainSettings& settings, const io::Dataset& data);

}  // namespace whorl::workflows
