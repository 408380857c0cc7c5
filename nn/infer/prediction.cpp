#include <whorl/core/autograd.h>
#include <whorl/io/loading/gaussian.h>
#include <whorl/nn/infer/prediction.h>
#include <whorl/nn/ops/layout.h>

#include <algorithm>
#include <cmath>

namespace whorl::nn {

Prediction::Prediction(const TiledModel& model, const io::detail::Examples& examples, Index example, Index steps,
                       Index gap)
    : model_(model), examples_(examples), example_(example), steps_left_(steps * gap), gap_(gap) {
  const io::TaskSpec& task = examples.task();
  const Shape frame = examples.shape_of(examples.whole(example));
  for (Index i = 0; i < task.history; ++i)
    history_.push_back(model.source(examples.data(), examples.sample(example, i)));
  if (task.filters_input()) {
    history_.back() = [this, frame](const io::Box& box) {
      const Tensor values = Tensor::empty(frame.with_space(box.size));
      read_last_frame(box, values.data());
      return as_model_input(values, model_.options().device);
    };
  }
  if (model.tiles().count() == 1) return;
  for (Index i = 0; i < std::min(steps_left_ - 1, task.history + 1); ++i) files_.emplace_back(frame);
}

void Prediction::read_last_frame(const io::Box& box, float* values) const {
  const io::TaskSpec& task = examples_.task();
  const io::Normalization& normalization = model_.model().normalization;
  const Index sample = examples_.sample(example_, task.history - 1);
  if (!task.filters_input()) {
    examples_.data().read(sample, box, normalization, values);
    return;
  }
  const io::AxisSet wraps = each_axis([&](int axis) { return task.periodic[axis] && model_.options().periodic[axis]; });
  io::detail::read_filtered(examples_.data(), sample, box, {}, task.sigma, wraps, normalization, values);
}

Tensor Prediction::next_from_latent(const FieldSource& input) {
  const NoGradient no_gradient;
  if (!in_latent_) in_latent_.emplace(*model_.model().network, input({.size = model_.options().field}));
  if (decoded_ahead_.empty()) {
    std::vector<Conditions> steps(
        std::clamp(steps_left_, gap_, std::max<Index>(std::min(in_latent_->frames_at_once(), 4096 / gap_), 1) * gap_));
    for (Conditions& step : steps)
      step.parameters = parameters_of(examples_.conditions(), examples_.conditioning_sample(example_, steps_taken_++),
                                      model_.options().device);
    steps_left_ -= std::ssize(steps);
    std::ranges::move(in_latent_->next_frames(steps, gap_), std::back_inserter(decoded_ahead_));
  }
  Tensor frame = std::move(decoded_ahead_.front());
  decoded_ahead_.pop_front();
  return frame;
}

void Prediction::next_within(const io::Box& box, const std::function<void(Tile&)>& take) {
  const FieldSource input = [&](const io::Box& part) {
    Tensor frames = history_.front()(part);
    for (std::size_t i = 1; i < history_.size(); ++i) frames = concatenate(frames, history_[i](part));
    return frames;
  };
  const bool is_reduced = !model_.model().network->architecture().parts.empty();
  const Index sample = is_reduced ? 0 : examples_.conditioning_sample(example_, steps_taken_++);
  const auto compute = [&](const io::Box& part) {
    return is_reduced ? window(next_from_latent(input), part)
                      : model_.compute(model_.conditioned(input, examples_.conditions(), sample), part);
  };
  const Tiling& tiles = model_.tiles();
  for (Index index = 0; index < tiles.count(); ++index) {
    Tile tile{.box = intersection(tiles.cells(index), box)};
    if (std::ranges::min(tile.box.size) <= 0) continue;
    tile.values = compute(tile.box).values();
    if (tiles.count() > 1 || last_frame_.empty()) {
      last_frame_.resize(tile.values.size());
      read_last_frame(tile.box, last_frame_.data());
    }
    tile.last_frame = last_frame_;
    take(tile);
  }
}

void Prediction::next(const std::function<void(Tile&)>& take) {
  if (!model_.model().network->architecture().parts.empty()) {
    next_within({.size = model_.options().field}, take);
    return;
  }
  for (Index step = 1; step < gap_; ++step) take_step([](Tile& /*unwanted*/) {});
  take_step(take);
}

void Prediction::take_step(const std::function<void(Tile&)>& take) {
  const io::Box whole{.size = model_.options().field};
  if (--steps_left_ <= 0) {
    next_within(whole, take);
    return;
  }
  const Device device = model_.options().device;
  const FrameFile* const file = files_.empty() ? nullptr : &files_[steps_left_ % std::ssize(files_)];
  FieldSource latest = [file, device](const io::Box& box) { return as_model_input(file->read(box), device); };
  next_within(whole, [&](Tile& tile) {
    // The model gets 0 in masked cells, as it did in training.
    std::vector<float> fed_back(tile.values.size());
    std::ranges::transform(tile.values, tile.last_frame, fed_back.begin(),
                           [](float value, float given) { return std::isnan(given) ? 0 : value; });
    if (file != nullptr) {
      file->write(tile.box, fed_back);
    } else {
      latest = model_.source(Tensor::from_values(examples_.shape_of(examples_.whole(example_)), fed_back, device));
    }
    take(tile);
  });
  history_.pop_front();
  history_.push_back(latest);
}

std::vector<double> predict_numbers(const TrainedModel& model, const io::detail::Examples& examples, Index sample,
                                    Device device) {
  const NoGradient no_gradient;
  model.network->set_training(false);
  const io::Box whole = examples.whole(sample).box;
  const io::detail::Conditions& given = examples.conditions();
  Conditions conditions{.parameters = parameters_of(given, sample, device)};
  if (given.inputs())
    conditions.inputs = source_of(*given.inputs(), sample, given.conditioning().input_normalization, device)(whole);
  const Tensor field = conditions.after(source_of(examples.data(), sample, model.normalization, device)(whole));
  const io::Normalization& scaling = model.network->architecture().task.target_normalization;
  std::vector<double> numbers;
  for (const float value : (*model.network)(field).values())
    numbers.push_back(scaling.offset[numbers.size()] + scaling.scale[numbers.size()] * value);
  return numbers;
}

}  // namespace whorl::nn
