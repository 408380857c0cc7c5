#include <whorl/core/check.h>
#include <whorl/io/loading/loader.h>
#include <whorl/nn/models/latent_dynamics.h>
#include <whorl/nn/ops/arithmetic.h>
#include <whorl/nn/ops/elementwise.h>
#include <whorl/nn/ops/layout.h>
#include <whorl/nn/ops/slicing.h>

#include <cmath>

namespace whorl::nn {

Architecture latent_architecture(const Architecture& autoencoder, const Architecture& dynamics, const Extent& field) {
  return {.model = dynamics.model,
          .dimensions = autoencoder.dimensions,
          .channels = autoencoder.channels,
          .dense_field = field,
          .task = dynamics.task,
          .parts = {autoencoder, dynamics}};
}

LatentDynamics::LatentDynamics(const Architecture& architecture)
    : Network(architecture),
      autoencoder_(add_part("autoencoder", Autoencoder::create(architecture.parts.at(0)))),
      dynamics_(add_part("dynamics", Network::create(architecture.parts.at(1)))),
      mean_(declare("mean", {.shape = {.c = dynamics_.architecture().channels}, .learned = false})),
      unit_(declare("unit", {.centre = 1, .learned = false})) {
  for (const auto& [name, variable] : autoencoder_.variables()) variable->learned = false;
}

Tensor LatentDynamics::for_autoencoder(const Tensor& x, const Conditions& conditions) const {
  autoencoder_.set_training(false);
  return autoencoder_.architecture().task.conditioning.channels() > 0 ? conditions.after(x) : x;
}

Tensor LatentDynamics::to_states(const Tensor& frames, const Conditions& conditions) const {
  const Index channels = architecture().channels;
  std::vector<Tensor> states;
  for (Index first = 0; first < frames.shape().c; first += channels) {
    const Tensor latent = autoencoder_.encode(for_autoencoder(take_channels(frames, first, channels), conditions));
    states.push_back(fuse([&] { return (latent - mean_.value) / unit_.value; }));
  }
  return cast(states.size() == 1 ? states[0] : cat(states), frames.dtype());
}

Tensor LatentDynamics::to_latent(const Tensor& state) const {
  return fuse([&] { return state * unit_.value + mean_.value; });
}

Tensor LatentDynamics::to_frame(const Tensor& state, const Conditions& conditions) const {
  return cast(autoencoder_.decode(for_autoencoder(to_latent(state), conditions), architecture().dense_field),
              state.dtype());
}

Tensor LatentDynamics::forward(const Tensor& x) {
  architecture().require_input(x);
  const auto [frames, parameters] = ConditionedInput(x, architecture().task.conditioning);
  const Conditions conditions{.parameters = parameters};
  return to_frame(dynamics_(conditions.after(to_states(frames, conditions))), conditions);
}

void LatentDynamics::start_from(const io::Dataset& data, const io::Normalization& normalization) {
  const NoGradient no_gradient;
  const io::Conditioning& conditioning = architecture().task.conditioning;
  const Index samples = std::clamp<Index>((Index{1} << 24) / volume(architecture().dense_field), 2, 512);
  io::Loader loader(data, mean_.value.device(),
                    {.shuffle = false,
                     .normalization = normalization,
                     .task = {.conditioning = conditioning},
                     .resident_bytes = 0,
                     .epoch_size = std::min(samples, data.size())});
  std::vector<io::Moments> moments(mean_.shape.c);
  for (const io::Batch& batch : loader.epoch(0)) {
    for (std::size_t i = 0; const float value : to_states(batch.input, Conditions::of(batch, conditioning)).values())
      moments[i++ % moments.size()].merge({.count = 1, .mean = value});
  }
  std::vector<float> means(moments.size());
  std::ranges::transform(moments, means.begin(), &io::Moments::mean);
  double variance = 0;
  for (const io::Moments& channel : moments) variance += channel.m2 / channel.count / static_cast<double>(means.size());
  mean_.assign(means);
  unit_.assign(std::array{variance > 0 ? static_cast<float>(std::sqrt(variance)) : 1});
}

}  // namespace whorl::nn
