#include <whorl/core/check.h>
#include <whorl/nn/infer/evaluation.h>
#include <whorl/nn/infer/inference.h>

#include <algorithm>
#include <cmath>

namespace whorl::nn {
namespace {

/// Of the values `channel`, `channel + channels`, ...
Errors compare_channel(std::span<const float> field, std::span<const float> reconstruction, Index channel,
                       Index channels, double offset, double scale) {
  Errors errors;
  double sum = 0;
  for (Index i = channel; i < std::ssize(field); i += channels) {
    if (std::isnan(field[i])) continue;
    const double error = (static_cast<double>(reconstruction[i]) - field[i]) * scale;
    errors.values += 1;
    errors.squared += error * error;
    errors.max_error = std::max(errors.max_error, std::abs(error));
    errors.lowest = std::min(errors.lowest, field[i] * scale + offset);
    errors.highest = std::max(errors.highest, field[i] * scale + offset);
    sum += field[i];
  }
  if (errors.highest <= errors.lowest) return errors;

  double spread = 0;
  for (Index i = channel; i < std::ssize(field); i += channels) {
    if (std::isnan(field[i])) continue;
    const double distance = (field[i] - sum / errors.values) * scale;
    spread += distance * distance;
  }
  errors.varying_fields = 1;
  errors.vrmse_sum = std::sqrt(errors.squared / spread);
  return errors;
}

/// With NaN where the mask leaves a value out.
std::vector<float> marked_values(const io::Batch& batch) {
  std::vector<float> values = batch.input.values();
  if (!batch.mask.defined()) return values;
  std::ranges::transform(values, batch.mask.values(), values.begin(),
                         [](float value, float counts) { return counts != 0 ? value : NAN; });
  return values;
}

double ratio_over(const io::Dataset& data, const Architecture& architecture) {
  Index field_values = 0;
  Index latent_values = 0;
  for (Index sample = 0; sample < data.size(); ++sample) {
    const Shape field = Shape::of(1, data.extent(sample), architecture.channels);
    field_values += field.size();
    latent_values += architecture.latent_shape(field).size();
  }
  return static_cast<double>(field_values) / static_cast<double>(latent_values);
}

}  // namespace

void Errors::merge(const Errors& other) {
  values += other.values;
  squared += other.squared;
  max_error = std::max(max_error, other.max_error);
  lowest = std::min(lowest, other.lowest);
  highest = std::max(highest, other.highest);
  varying_fields += other.varying_fields;
  vrmse_sum += other.vrmse_sum;
}

double Errors::psnr() const { return 20 * std::log10(highest - lowest) - 10 * std::log10(mse()); }

std::vector<Errors> compare(std::span<const float> field, std::span<const float> reconstruction, Index channels,
                            const io::Normalization& normalization) {
  const bool scaled = !normalization.scale.empty();
  std::vector<Errors> errors(channels);
  for (Index c = 0; c < channels; ++c) {
    errors[c] = compare_channel(field, reconstruction, c, channels, scaled ? normalization.offset[c] : 0,
                                scaled ? normalization.scale[c] : 1);
  }
  return errors;
}

Evaluation evaluate(const TrainedModel& model, const io::Dataset& data, Device device, const dist::Group& group) {
  const Architecture& architecture = model.network->architecture();
  require(architecture.task.target_is_input(),
          "evaluate: this model is a surrogate. Use assess_fields or assess_regression.");
  const Index channels = architecture.channels;
  std::vector<Errors> mine(channels);
  model.network->set_training(false);
  for_each_batch({.data = data, .normalization = model.normalization, .device = device, .group = group},
                 [&](const io::Batch& batch) {
                   const Tensor& input = batch.input;
                   std::vector<float> fields = marked_values(batch);
                   std::vector<float> restored = model.network->forward(input).values();
                   const Index size = input.shape().with_samples(1).size();
                   for (Index first = 0; first < input.size(); first += size) {
                     for (float* values : {&fields[first], &restored[first]})
                       model.normalization.add_profile(1, {.size = input.shape().space()}, values);
                     const auto sample =
                         compare(std::span(fields).subspan(first, size), std::span(restored).subspan(first, size),
                                 channels, model.normalization);
                     for (Index c = 0; c < channels; ++c) mine[c].merge(sample[c]);
                   }
                 });

  Evaluation result{
      .samples = data.size(), .ratio = ratio_over(data, architecture), .channels = std::vector<Errors>(channels)};
  const std::vector<Errors> all = group.all_gather(mine);
  for (Index i = 0; i < std::ssize(all); ++i) {
    result.channels[i % channels].merge(all[i]);
    result.overall.merge(all[i]);
  }
  require(std::isfinite(result.overall.squared),
          "The model overflows on {}. Is that in the units of the training data?", data.file_of(0));
  return result;
}

}  // namespace whorl::nn
