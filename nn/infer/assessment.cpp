#include <whorl/core/check.h>
#include <whorl/io/select/statistics.h>
#include <whorl/io/select/subsample.h>
#include <whorl/nn/infer/assessment.h>
#include <whorl/nn/infer/prediction.h>

#include <cmath>
#include <map>

namespace whorl::nn {
namespace {

using io::detail::Examples;
using Kind = io::Task::Kind;

/// The mean over a spread of the samples of this size, which for a steady flow no constant field betters.
std::vector<float> mean_field(const io::Dataset& data, const Shape& shape, const io::Normalization& normalization) {
  std::vector<float> values(shape.size());
  std::vector<double> sums(shape.size());
  std::vector<double> counts(shape.size());
  const Index samples = io::samples_worth_measuring(data);
  for (Index i = 0; i < samples; ++i) {
    const Index sample = io::stratified_sample(data.size(), i, samples);
    if (data.extent(sample) != shape.space()) continue;
    data.read(sample, {.size = shape.space()}, normalization, values.data());
    for (std::size_t at = 0; at < values.size(); ++at) {
      if (std::isnan(values[at])) continue;
      sums[at] += values[at];
      counts[at] += 1;
    }
  }
  for (std::size_t at = 0; at < values.size(); ++at)
    values[at] = static_cast<float>(sums[at] / std::max(counts[at], 1.0));
  return values;
}

/// Errors by method, lead and channel, in one array that ranks can exchange.
class Tally {
 public:
  Tally(std::vector<std::string> methods, Index leads, Index channels)
      : methods_(std::move(methods)), leads_(leads), channels_(channels), errors_(methods_.size() * leads * channels) {}

  void add(Index method, Index lead, std::span<const Errors> channels) {
    for (Index c = 0; c < channels_; ++c) errors_[(method * leads_ + lead) * channels_ + c].merge(channels[c]);
  }

  std::vector<Method> over(const dist::Group& group, Index examples) const {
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

std::vector<Method> assess_fields(const TrainedModel& model, const Examples& examples, Index count, Device device,
                                  const dist::Group& group) {
  const io::Task& task = examples.task();
  const bool steps = task.kind == Kind::next_step;
  const io::Normalization& normalization = model.normalization;
  using Names = std::vector<std::string>;
  Tally tally(steps ? Names{"model", "persistence", "mean_field"} : Names{"model", "filtered"}, task.horizon,
              std::ssize(model.channels));
  std::map<Extent, std::vector<float>> means;
  const auto measure = [&](const Examples::Crop& cut) {
    const Shape shape = examples.shape_of(cut);
    if (steps && !means.contains(shape.space()))
      means[shape.space()] = mean_field(examples.data(), shape, normalization);
    Prediction prediction(model, examples, cut, device);
    std::vector<float> unchanged = prediction.last_frame();
    std::ranges::replace_if(unchanged, [](float value) { return std::isnan(value); }, 0);
    std::vector<float> truth(shape.size());
    for (Index lead = 0; lead < task.horizon; ++lead) {
      examples.read_frames(cut, {.first = steps ? task.history + lead : 0, .count = 1}, normalization, truth.data());
      normalization.add_profile(1, cut.box, truth.data());
      const auto add = [&](Index method, std::vector<float> guess) {
        normalization.add_profile(1, cut.box, guess.data());
        tally.add(method, lead, compare(truth, guess, shape.c, normalization));
      };
      add(0, prediction.next());
      add(1, unchanged);
      if (steps) add(2, means[shape.space()]);
    }
  };
  group.agree([&] {
    const Range mine = group.shard().part_of(count);
    for (Index i = mine.first; i < mine.end(); ++i)
      measure(examples.whole(io::stratified_sample(examples.size(), i, count)));
  });
  return tally.over(group, count);
}

/// For so many samples, spread over all.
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

/// All samples together stand for one field, so that the VRMSE is the error over the targets' standard deviation.
std::vector<Method> assess_numbers(const TrainedModel& model, const Examples& examples, Index count, Device device,
                                   const dist::Group& group) {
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
  Tally tally({"model", "mean"}, 1, targets);
  tally.add(0, 0, compare(truth, guess, targets, scaling));
  tally.add(1, 0, compare(truth, std::vector<float>(truth.size()), targets, scaling));
  return tally.over({}, count);
}

}  // namespace

std::vector<Method> assess(const TrainedModel& model, const io::Dataset& data, Device device, const dist::Group& group,
                           const AssessmentOptions& options) {
  io::Task task = model.network->architecture().task;
  if (task.kind == Kind::autoencode) return {{.name = "model", .leads = {evaluate(model, data, device, group)}}};
  task.horizon = options.leads;
  const Examples examples = group.agree_on([&] { return Examples(data, task); });
  const Index count = std::min(examples.size(), options.most_examples);
  std::vector<Method> methods = task.kind == Kind::regress ? assess_numbers(model, examples, count, device, group)
                                                           : assess_fields(model, examples, count, device, group);
  require(std::isfinite(methods.front().leads.front().overall.squared),
          "The model overflows on {}. Is that in the units of the training data?", data.file_of(0));
  return methods;
}

std::vector<double> regress(const TrainedModel& model, const io::Dataset& data, Device device,
                            const dist::Group& group) {
  require(model.network->architecture().task.kind == Kind::regress, "regress: the model is for another task.");
  return numbers_for(model, Examples(data, {}), data.size(), device, group);
}

}  // namespace whorl::nn
