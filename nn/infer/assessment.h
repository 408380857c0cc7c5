// How well a surrogate does, beside what needs no model. Each example is taken whole by one of the ranks, and all get
// the result.
#pragma once

#include <whorl/nn/infer/evaluation.h>

namespace whorl::nn {

struct Method {
  /// "model"; "persistence" and "mean_field" for next-step; "filtered" for defilter; "mean" for regress.
  std::string name;
  std::vector<Evaluation> leads;  ///< After one step, two and so on. A regression's channels are its targets.
};

struct AssessmentOptions {
  Index leads = 1;                                          ///< The steps that a next-step model takes from each start.
  Index most_examples = std::numeric_limits<Index>::max();  ///< Of more, a choice that is spread evenly.
};

/// The model comes first.
std::vector<Method> assess(const TrainedModel& model, const io::Dataset& data, Device device,
                           const dist::Group& group = {}, const AssessmentOptions& options = {});

/// A regression's numbers for each sample in turn, in physical units. It needs no targets in the data.
std::vector<double> regress(const TrainedModel& model, const io::Dataset& data, Device device,
                            const dist::Group& group = {});

}  // namespace whorl::nn
