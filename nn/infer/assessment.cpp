#include <whorl/core/check.h>
#include <whorl/core/progress_meter.h>
#include <whorl/io/select/statistics.h>
#include <whorl/io/select/subsample.h>
#include <whorl/nn/infer/assessment.h>
#include <whorl/nn/infer/inference.h>
#include <whorl/nn/infer/prediction.h>

#include <algorithm>
#include <cmath>

namespace whorl::nn {
namespace {

using io::detail::Examples;

/// Shares out the rows of an `ErrorTable`, which holds all lead times of one method and then those of the next.
std::vector<Method> methods_of(const std::vector<std::string>& names, const std::vector<Evaluation>& rows) {
  const Index leads = std::ssize(rows) / std::ssize(names);
  std::vector<Method> methods;
  methods.reserve(names.size());
  for (Index i = 0; i < std::ssize(names); ++i)
    methods.push_back({.name = names[i], .leads = {rows.begin() + i * leads, rows.begin() + (i + 1) * leads}});
  return methods;
}

Examples examples_for(const TrainedModel& model, const io::Dataset& data, Index leads, const dist::Group& group) {
  io::TaskSpec task = model.task();
  task.horizon = leads;
  return group.agree_on([&] { return Examples(data, task); });
}

std::vector<Method> checked_for_overflow(std::vector<Method> methods, const io::Dataset& data) {
  require(std::isfinite(methods.front().leads.front().overall.max_error),
          "The model overflows on {}. Is that in the units of the training data?", data.file_of(0));
  return methods;
}

/// Returns a regression's predictions for `count` evenly spread examples.
std::vector<double> numbers_for(const TrainedModel& model, const Examples& examples, Index count, Device device,
                                const dist::Group& group) {
  const Index targets = std::ssize(model.network->architecture().task.targets);
  const Index each = divide_up(count, group.size());
  std::vector<double> mine(each * targets);
  ProgressMeter meter("Predicting", std::min(each, count));
  group.agree([&] {
    for (Index i = group.rank() * each; i < std::min(count, (group.rank() + 1) * each); ++i) {
      const Index sample = io::stratified_sample(examples.size(), i, count);
      std::ranges::copy(predict_numbers(model, examples, sample, device), &mine[i % each * targets]);
      meter.advance();
    }
  });
  std::vector<double> all = group.all_gather(mine);
  all.resize(count * targets);
  return all;
}

}  // namespace

std::vector<Method> assess_fields(const TrainedModel& model, const io::Dataset& data,
                                  const std::vector<Baseline>& usual_baselines, Device device, const dist::Group& group,
                                  const AssessmentOptions& options) {
  require(!model.network->architecture().task.has_numeric_targets(), "assess_fields: the model is a regression.");
  const Examples examples = examples_for(model, data, options.leads, group);
  const io::TaskSpec& task = examples.task();
  const io::Normalization& normalization = model.normalization;
  std::vector<Baseline> baselines = usual_baselines;
  std::ranges::copy(options.further_baselines, std::back_inserter(baselines));
  std::vector<std::string> names{"model"};
  for (const Baseline& baseline : baselines) names.push_back(baseline.name);
  ErrorTable table(std::ssize(model.channels), std::ssize(names) * task.horizon);

  const Index count = std::min(examples.size(), options.most_examples);
  const Range mine = group.shard().part_of(count);
  const auto example_at = [&](Index i) { return io::stratified_sample(examples.size(), i, count); };
  Index cells = 0;
  for (Index i = mine.first; i < mine.end(); ++i) cells += volume(examples.whole(example_at(i)).box.size);
  ProgressMeter meter("Evaluating", cells * task.horizon);

  const auto measure = [&](const TiledModel& tiled, Index example) {
    Prediction prediction(tiled, examples, example, task.horizon);
    for (Index lead = 0; lead < task.horizon; ++lead) {
      const Index sample = examples.sample(example, task.steps_in_time() ? task.history + lead : 0);
      std::vector errors(names.size(), SampleErrors(std::ssize(model.channels), normalization));
      prediction.next([&](Prediction::Tile& tile) {
        std::vector<float> truth = read_box(data, sample, tile.box, normalization);
        normalization.add_profile(1, tile.box, truth.data());
        for (Index method = 0; method < std::ssize(names); ++method) {
          const auto of_baseline = [&](const Baseline& own) {
            return own.advance ? own.advance(tile.last_frame, lead + 1)
                               : own.predict(data.extent(sample), tile.box, tile.last_frame);
          };
          std::vector<float> guess = method == 0 ? std::move(tile.values) : of_baseline(baselines[method - 1]);
          require(guess.size() == truth.size(), "assess_fields: '{}' gives {} values for a box of {}.", names[method],
                  guess.size(), truth.size());
          normalization.add_profile(1, tile.box, guess.data());
          errors[method].add(truth, guess);
        }
        meter.advance(volume(tile.box.size));
      });
      for (Index method = 0; method < std::ssize(names); ++method)
        table.add(errors[method], method * task.horizon + lead);
    }
  };
  group.agree([&] {
    // One run of samples of equal size follows another, and all ranks judge a run's periodic axes from its start.
    Range run;
    std::optional<TiledModel> tiled;
    for (Index i = mine.first; i < mine.end(); ++i) {
      const Index sample = examples.sample(example_at(i));
      while (sample >= run.end()) {
        run = run_of_equal_extents(data, run.end());
        tiled.reset();
      }
      measure(tiled ? *tiled : tiled.emplace(model, data, run.first, device), example_at(i));
    }
  });
  return checked_for_overflow(methods_of(names, table.gather(group)), data);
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
  ErrorTable table(targets, 2);
  table.add(SampleErrors(targets, scaling).add(truth, guess), 0);
  table.add(SampleErrors(targets, scaling).add(truth, std::vector<float>(truth.size())), 1);
  std::vector<Evaluation> rows = table.gather({}, scaling.scale);
  for (Evaluation& row : rows) row.samples = count;
  return checked_for_overflow(methods_of({"model", "mean"}, rows), data);
}

std::vector<double> regress(const TrainedModel& model, const io::Dataset& data, Device device,
                            const dist::Group& group) {
  require(model.network->architecture().task.has_numeric_targets(), "regress: the model is for another task.");
  return numbers_for(model, Examples(data, {.conditioning = model.task().conditioning}), data.size(), device, group);
}

}  // namespace whorl::nn
