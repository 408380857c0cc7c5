#include <whorl/core/check.h>
#include <whorl/io/select/statistics.h>
#include <whorl/io/select/subsample.h>
#include <whorl/nn/infer/assessment.h>
#include <whorl/nn/infer/prediction.h>

#include <algorithm>
#include <cmath>

namespace whorl::nn {
namespace {

using io::detail::Examples;

/// Errors by method, lead and channel, in one array that ranks can exchange.
class ErrorTable {
 public:
  ErrorTable(std::vector<std::string> methods, Index leads, Index channels)
      : methods_(std::move(methods)), leads_(leads), channels_(channels), errors_(methods_.size() * leads * channels) {}

  void add(Index method, Index lead, std::span<const Errors> channels) {
    for (Index c = 0; c < channels_; ++c) errors_[(method * leads_ + lead) * channels_ + c].merge(channels[c]);
  }

  /// Returns the errors of all ranks together.
  std::vector<Method> gather(const dist::Group& group, Index examples) const {
    const Evaluation nothing{.samples = examples, .channels = std::vector<Errors>(channels_)};
    std::vector<Method> methods;
    methods.reserve(methods_.size());
    for (const std::string& name : methods_) methods.push_back({.name = name, .leads = std::vector(leads_, nothing)});
    const std::vector<Errors> all = group.all_gather(errors_);
    for (Index i = 0; i < std::ssize(all); ++i) {
      Evaluation& result = methods[i / channels_ / leads_ % std::ssize(methods)].leads[i / channels_ % leads_];
      result.channels[i % channels_].merge(all[i]);
      result.overall.merge(all[i]);
    }
    return methods;
  }

 private:
  std::vector<std::string> methods_;
  Index leads_;
  Index channels_;
  std::vector<Errors> errors_;
};

Examples examples_for(const TrainedModel& model, const io::Dataset& data, Index leads, const dist::Group& group) {
  io::TaskSpec task = model.network->architecture().task;
  task.horizon = leads;
  return group.agree_on([&] { return Examples(data, task); });
}

std::vector<Method> checked_for_overflow(std::vector<Method> methods, const io::Dataset& data) {
  require(std::isfinite(methods.front().leads.front().overall.squared),
          "The model overflows on {}. Is that in the units of the training data?", data.file_of(0));
  return methods;
}

/// Returns a regression's predictions for `count` evenly spread examples.
std::vector<double> numbers_for(const TrainedModel& model, const Examples& examples, Index count, Device device,
                                const dist::Group& group) {
  const Index targets = std::ssize(model.network->architecture().task.targets);
  const Index each = divide_up(count, group.size());
  std::vector<double> mine(each * targets);
  group.agree([&] {
    for (Index i = group.rank() * each; i < std::min(count, (group.rank() + 1) * each); ++i) {
      const Examples::Crop cut = examples.whole(io::stratified_sample(examples.size(), i, count));
      std::ranges::copy(Prediction(model, examples, cut, device).numbers(), &mine[i % each * targets]);
    }
  });
  std::vector<double> all = group.all_gather(mine);
  all.resize(count * targets);
  return all;
}

}  // namespace

std::vector<Method> assess_fields(const TrainedModel& model, const io::Dataset& data,
                                  const std::vector<Baseline>& baselines, Device device, const dist::Group& group,
                                  const AssessmentOptions& options) {
  require(!model.network->architecture().task.has_numeric_targets(), "assess_fields: the model is a regression.");
  const Examples examples = examples_for(model, data, options.leads, group);
  const io::TaskSpec& task = examples.task();
  const io::Normalization& normalization = model.normalization;
  std::vector<std::string> names{"model"};
  for (const Baseline& baseline : baselines) names.push_back(baseline.name);
  ErrorTable table(names, task.horizon, std::ssize(model.channels));

  const auto measure = [&](const Examples::Crop& cut) {
    const Shape shape = examples.shape_of(cut);
    Prediction prediction(model, examples, cut, device);
    std::vector<float> truth(shape.size());
    for (Index lead = 0; lead < task.horizon; ++lead) {
      const Range frame{.first = task.steps_in_time() ? task.history + lead : 0, .count = 1};
      examples.read_frames(cut, frame, normalization, truth.data());
      normalization.add_profile(1, cut.box, truth.data());
      for (Index method = 0; method < std::ssize(names); ++method) {
        std::vector<float> guess =
            method == 0 ? prediction.next() : baselines[method - 1].predict(shape, prediction.last_frame());
        require(guess.size() == truth.size(), "assess_fields: '{}' gives {} values for a frame of {}.", names[method],
                guess.size(), truth.size());
        normalization.add_profile(1, cut.box, guess.data());
        table.add(method, lead, compare(truth, guess, shape.c, normalization));
      }
    }
  };
  const Index count = std::min(examples.size(), options.most_examples);
  group.agree([&] {
    const Range mine = group.shard().part_of(count);
    for (Index i = mine.first; i < mine.end(); ++i)
      measure(examples.whole(io::stratified_sample(examples.size(), i, count)));
  });
  return checked_for_overflow(table.gather(group, count), data);
}

std::vector<Method> assess_regression(const TrainedModel& model, const io::Dataset& data, Device device,
                                      const dist::Group& group, const AssessmentOptions& options) {
  require(model.network->architecture().task.has_numeric_targets(),
          "assess_regression: the model is for another task.");
  const Examples examples = examples_for(model, data, options.leads, group);
  const Index count = std::min(examples.size(), options.most_examples);
  const io::Normalization& scaling = examples.task().target_normalization;
  const Index targets = std::ssize(examples.task().targets);
  const std::vector<double> numbers = numbers_for(model, examples, count, device, group);
  std::vector<float> truth(numbers.size());
  std::vector<float> guess(numbers.size());
  for (Index i = 0; i < std::ssize(numbers); ++i) {
    if (i % targets == 0)
      examples.read_target(examples.whole(io::stratified_sample(examples.size(), i / targets, count)), {}, &truth[i]);
    guess[i] = static_cast<float>((numbers[i] - scaling.offset[i % targets]) / scaling.scale[i % targets]);
  }
  ErrorTable table({"model", "mean"}, 1, targets);
  table.add(0, 0, compare(truth, guess, targets, scaling));
  table.add(1, 0, compare(truth, std::vector<float>(truth.size()), targets, scaling));
  return checked_for_overflow(table.gather({}, count), data);
}

std::vector<double> regress(const TrainedModel& model, const io::Dataset& data, Device device,
                            const dist::Group& group) {
  require(model.network->architecture().task.has_numeric_targets(), "regress: the model is for another task.");
  return numbers_for(model, Examples(data, {}), data.size(), device, group);
}

}  // namespace whorl::nn
