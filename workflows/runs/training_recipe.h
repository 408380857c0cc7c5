// Makes the parts of a training run from a resolved plan: the data split, loaders, loss and optimiser.
#pragma once

#include <whorl/io/loading/loader.h>
#include <whorl/nn/infer/trained_model.h>
#include <whorl/nn/train/fit.h>
#include <whorl/workflows/runs/train_plan.h>
#include <whorl/workflows/support/context.h>

namespace whorl::workflows {

struct Split {
  io::Dataset training;
  std::optional<io::Dataset> validation;
};

/// Holds out the last samples, or opens the validation files if the plan names any.
Split split_data(const TrainPlan& plan, const io::Dataset& all, const dist::Group& group);

io::LoaderOptions training_loader(const TrainPlan& plan, const nn::TrainedModel& model, const io::Dataset& data,
                                  const dist::Group& group);
/// Returns the training loader's options without shuffling and augmentation. With a crop, an epoch is a fixed and
/// bounded set of boxes from all over the validation data.
io::LoaderOptions validation_loader(const TrainPlan& plan, const io::Dataset& validation, io::LoaderOptions training);

/// Returns text such as "roll,reflect; a mirror in z changes the sign of w".
std::string describe_augmentation(const TrainPlan& plan, const io::Dataset& data);

nn::LossFunction make_loss(const TrainPlan& plan, const nn::TrainedModel& model, const io::Dataset& data,
                           Device device);
std::unique_ptr<nn::Optimizer> make_optimizer(const TrainPlan& plan, const nn::Architecture& architecture,
                                              const nn::Parameters& parameters);

/// Returns the options of `nn::fit`, apart from the loss, the validation data, the metadata and the callbacks.
nn::FitOptions fit_options(const TrainPlan& plan);

}  // namespace whorl::workflows
