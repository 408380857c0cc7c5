// From resolved settings to the library's objects.
#pragma once

#include <whorl/apps/whorl/train_settings.h>
#include <whorl/io/loader.h>
#include <whorl/nn/fit.h>

namespace whorl::app {

struct Split {
  io::Dataset training;
  std::optional<io::Dataset> validation;
};

Split split_data(const TrainSettings& settings, const io::Dataset& all, const dist::Group& group);

/// Reads the data, or a sample of it, so that a bad value stops the run now and not hours into it.
io::Normalization measure_normalization(const TrainSettings& settings, const Split& data, const dist::Group& group);

io::LoaderOptions loader_options(const TrainSettings& settings, const io::Normalization& normalization,
                                 const dist::Group& group);
/// A box one stride smaller than the field, along axes that can spare that. Placed at random, it meets the model's
/// patches at every offset, without which a few large samples are learned by heart.
Extent shifting_box(const Extent& field, const Extent& stride);

std::unique_ptr<nn::Optimizer> make_optimizer(const TrainSettings& settings, const nn::Parameters& parameters);
nn::FitOptions fit_options(const TrainSettings& settings);

/// How many of its samples the statistics come from.
Index measured_samples(const TrainSettings& settings, const io::Dataset& data);

}  // namespace whorl::app
