#include <whorl/core/check.h>
#include <whorl/core/progress_meter.h>
#include <whorl/nn/infer/evaluation.h>
#include <whorl/nn/infer/inference.h>
#include <whorl/nn/infer/periodicity.h>
#include <whorl/nn/infer/tiled_model.h>
#include <whorl/nn/models/conditions.h>

#include <algorithm>
#include <cmath>

namespace whorl::nn {
namespace {

/// With NaN where the mask leaves a value out.
std::vector<float> marked_values(const io::Batch& batch) {
  std::vector<float> values = batch.input.values();
  if (!batch.mask.defined()) return values;
  std::ranges::transform(values, batch.mask.values(), values.begin(),
                         [](float value, float counts) { return counts != 0 ? value : NAN; });
  return values;
}

/// Adds the errors of samples of one size, which the ranks share out.
class Evaluator {
 public:
  Evaluator(const TiledModel& model, io::Dataset data, ErrorTable& table, ProgressMeter& meter)
      : model_(model),
        normalization_(model.model().normalization),
        conditioning_(model.model().task().conditioning),
        data_(std::move(data)),
        table_(table),
        meter_(meter) {}

  void add_batches(const dist::Group& group) const {
    const io::Box whole = model_.tiles().cells(0);
    for_each_batch(
        {.data = data_,
         .normalization = normalization_,
         .device = model_.options().device,
         .group = group,
         .conditioning = conditioning_},
        [&](const io::Batch& batch) {
          std::vector<float> fields = marked_values(batch);
          const Tensor input = Conditions::of(batch, conditioning_).after(batch.input);
          std::vector<float> restored = model_.compute(model_.source(input), whole).values();
          const Index size = batch.input.shape().with_samples(1).size();
          for (Index first = 0; first < std::ssize(fields); first += size) {
            SampleErrors errors(std::ssize(data_.channels()), normalization_);
            compare(whole, std::span(fields).subspan(first, size), std::span(restored).subspan(first, size), errors);
            table_.add(errors);
          }
        },
        [&](Range samples) { meter_.advance(samples.count * volume(whole.size)); });
  }

  void add_tiles(const dist::Group& group) const {
    const auto conditions = group.agree_on([&] { return io::detail::Conditions(data_, conditioning_); });
    for (Index first = 0; first < data_.size(); first += group.size()) {
      const Index samples = std::min<Index>(group.size(), data_.size() - first);
      const Index sample = first + group.rank();
      SampleErrors errors(std::ssize(data_.channels()), normalization_);
      for (Index tile = 0; tile < model_.tiles().count(); ++tile) {
        const io::Box box = model_.tiles().cells(tile);
        group.agree([&] {
          if (sample >= data_.size()) return;
          std::vector<float> restored =
              model_.compute(model_.conditioned(model_.source(data_, sample), conditions, sample), box).values();
          std::vector<float> field = read_box(data_, sample, box, normalization_);
          compare(box, field, restored, errors);
        });
        meter_.advance(samples * volume(box.size));
      }
      if (sample < data_.size()) table_.add(errors);
    }
  }

 private:
  void compare(const io::Box& box, std::span<float> field, std::span<float> restored, SampleErrors& errors) const {
    for (float* values : {field.data(), restored.data()}) normalization_.add_profile(1, box, values);
    errors.add(field, restored);
  }

  const TiledModel& model_;
  const io::Normalization& normalization_;
  io::Conditioning conditioning_;
  io::Dataset data_;
  ErrorTable& table_;
  ProgressMeter& meter_;
};

}  // namespace

Evaluation evaluate(const TrainedModel& model, const io::Dataset& data, Device device, const dist::Group& group) {
  const Architecture& architecture = model.network->architecture();
  require(architecture.task.target_is_input(),
          "evaluate: this model is a surrogate. Use assess_fields or assess_regression.");
  const Index channels = architecture.channels;
  ErrorTable table(channels);
  const Index cells = cells_in(data);
  ProgressMeter meter("Evaluating", cells);
  Index latent_values = 0;
  for (Index next = 0; next < data.size();) {
    const io::Dataset run = data.subset(run_of_equal_extents(data, next));
    next += run.size();
    const Shape fields = Shape::of(run.size(), run.extent(0), channels);
    const io::AxisSet periodic = group.agree_on([&] { return periodic_axes(model, run); });
    const TiledModel tiled(model, {.field = fields.space(), .periodic = periodic, .device = device, .group = group});
    const Evaluator evaluator(tiled, run, table, meter);
    tiled.takes_batches() ? evaluator.add_batches(group) : evaluator.add_tiles(group);
    latent_values += latent_shape_of(architecture, fields, periodic).size();
  }

  Evaluation result = table.gather(group).front();
  result.ratio = static_cast<double>(cells * channels) / static_cast<double>(latent_values);
  require(std::isfinite(result.overall.max_error),
          "The model overflows on {}. Is that in the units of the training data?", data.file_of(0));
  return result;
}

}  // namespace whorl::nn
