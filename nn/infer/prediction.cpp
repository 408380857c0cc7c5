#include <whorl/core/autograd.h>
#include <whorl/nn/infer/prediction.h>

#include <algorithm>
#include <cmath>

namespace whorl::nn {
namespace {

using io::detail::Examples;

bool is_masked(float value) { return std::isnan(value); }

std::vector<float> input_of(const Examples& examples, const Examples::Crop& cut,
                            const io::Normalization& normalization) {
  std::vector<float> values(examples.task().input_shape(examples.shape_of(cut)).size());
  examples.read_input(cut, normalization, values.data());
  return values;
}

std::vector<float> last_of(std::span<const float> frames, const Shape& frame) {
  const Index channels = std::ssize(frames) / frame.cells();
  std::vector<float> last(frame.size());
  for (Index cell = 0; cell < frame.cells(); ++cell)
    std::copy_n(&frames[(cell + 1) * channels - frame.c], frame.c, &last[cell * frame.c]);
  return last;
}

Tensor without_gaps(std::vector<float> values, const Shape& shape, Device device) {
  std::ranges::replace_if(values, is_masked, 0);
  return Tensor::from_values(shape, values, device);
}

}  // namespace

Prediction::Prediction(const TrainedModel& model, std::vector<float> input, const Shape& frame, Device device)
    : task_(model.network->architecture().task),
      last_frame_(last_of(input, frame)),
      rollout_(*model.network, without_gaps(std::move(input), task_.input_shape(frame), device)) {
  model.network->set_training(false);
  if (std::ranges::none_of(last_frame_, is_masked)) return;
  std::vector<float> mask(last_frame_.size());
  std::ranges::transform(last_frame_, mask.begin(), [](float value) { return is_masked(value) ? 0.0F : 1.0F; });
  rollout_.set_mask(Tensor::from_values(frame, mask, device));
}

Prediction::Prediction(const TrainedModel& model, const Examples& examples, const Examples::Crop& cut, Device device)
    : Prediction(model, input_of(examples, cut, model.normalization), examples.shape_of(cut), device) {}

std::vector<float> Prediction::next() {
  const NoGradient no_gradient;
  return rollout_.next().values();
}

std::vector<double> Prediction::numbers() {
  const io::Normalization& scaling = task_.target_normalization;
  std::vector<double> numbers;
  for (const float value : next())
    numbers.push_back(scaling.offset[numbers.size()] + scaling.scale[numbers.size()] * value);
  return numbers;
}

}  // namespace whorl::nn
