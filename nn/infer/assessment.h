// Measuring a trained model's errors beside those of baselines. The ranks share out the examples, and all get the
// result.
#pragma once

#include <whorl/nn/infer/baselines.h>
#include <whorl/nn/infer/evaluation.h>

#include <limits>

namespace whorl::nn {

/// The errors of one way to predict: the model, or a baseline.
struct Method {
  std::string name;  ///< "model", or the baseline's name.
  /// The errors after one step in time, after two, and so on. A regression's channels are its targets.
  std::vector<Evaluation> leads;
};

struct AssessmentOptions {
  Index leads = 1;  ///< How many steps a next-step model takes from each start.
  /// If the data has more examples than this, so many are picked evenly.
  Index most_examples = std::numeric_limits<Index>::max();
  std::vector<Baseline> further_baselines;  ///< `assess_fields` measures these after the others.
};

/// Returns the errors of a model that predicts fields, and then those of each baseline.
std::vector<Method> assess_fields(const TrainedModel& model, const io::Dataset& data,
                                  const std::vector<Baseline>& usual_baselines, Device device,
                                  const dist::Group& group = {}, const AssessmentOptions& options = {});

/// Returns the errors of a regression, and then those of the baseline "mean", the mean of the training targets. All
/// samples together count as one field, so the VRMSE is the error over the targets' standard deviation. Targets
/// that are nearly constant in this data are measured against their standard deviation in training.
std::vector<Method> assess_regression(const TrainedModel& model, const io::Dataset& data, Device device,
                                      const dist::Group& group = {}, const AssessmentOptions& options = {});

/// Returns a regression's predictions for each sample in turn, in physical units. The data need not hold targets.
std::vector<double> regress(const TrainedModel& model, const io::Dataset& data, Device device,
                            const dist::Group& group = {});

}  // namespace whorl::nn
