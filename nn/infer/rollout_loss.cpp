#include <whorl/nn/infer/rollout_loss.h>
#include <whorl/nn/models/latent_dynamics.h>
#include <whorl/nn/ops/arithmetic.h>
#include <whorl/nn/ops/elementwise.h>
#include <whorl/nn/ops/layout.h>
#include <whorl/nn/ops/noise.h>
#include <whorl/nn/ops/slicing.h>

#include <cmath>

namespace whorl::nn {
namespace {

io::Batch in_states(const LatentDynamics& model, const io::Batch& batch) {
  const io::Conditioning& conditioning = model.architecture().task.conditioning;
  const Index channels = model.architecture().channels;
  const Index horizon = batch.target.shape().c / channels;
  std::vector<Tensor> targets;
  targets.reserve(horizon);
  for (Index step = 0; step < horizon; ++step) {
    targets.push_back(model.to_states(take_channels(batch.target, step * channels, channels),
                                      Conditions::of(batch, conditioning, step)));
  }
  io::Batch states{.input = model.to_states(batch.input, Conditions::of(batch, conditioning)),
                   .target = cat(targets),
                   .global_samples = batch.global_samples,
                   .named = batch.named};
  states.global_values = states.target.shape().with_samples(batch.global_samples).size();
  return states;
}

/// Each sample gets its own share of the noise, so that the model knows clean inputs too.
Tensor with_noise(const Tensor& frames, const io::Batch& batch, Index channels, float noise) {
  const Tensor share = rand_like(frames, {.n = frames.shape().n});
  const Tensor normal = randn_like(frames);
  Tensor noisy = fuse([&] { return frames + noise * share * normal; });
  if (!batch.mask.defined()) return noisy;
  const Tensor mask = take_channels(batch.mask, 0, channels);
  return noisy * cat(std::vector(frames.shape().c / channels, mask));
}

}  // namespace

Tensor rollout_loss(Network& model, const io::Batch& batch, const Penalty& penalty, const RolloutTraining& options) {
  if (const auto* reduced = dynamic_cast<const LatentDynamics*>(&model))
    return rollout_loss(reduced->dynamics(), in_states(*reduced, batch), penalty, options);

  const Architecture& own = model.architecture();
  const Index horizon = batch.target.shape().c / own.channels;
  const bool is_training = !NoGradient::active();
  const Index first_traced = is_training ? horizon - options.backprop.value_or(horizon) : 0;
  const auto weight_of = [&](Index step) { return step == 0 || step >= first_traced ? 1 / std::sqrt(step + 1) : 0; };
  double weights = 0;
  for (Index step = 0; step < horizon; ++step) weights += weight_of(step);

  Tensor history =
      is_training && options.noise > 0 ? with_noise(batch.input, batch, own.channels, options.noise) : batch.input;
  Tensor total;
  for (Index step = 0; step < horizon; ++step) {
    const auto of_step = [&](const Tensor& all) {
      return all.defined() ? take_channels(all, step * own.channels, own.channels) : all;
    };
    std::optional<NoGradient> untraced;
    if (weight_of(step) == 0) untraced.emplace();
    Tensor frame = model(Conditions::of(batch, own.task.conditioning, step).after(history));
    io::Batch lead = batch;
    lead.mask = of_step(batch.mask);
    if (!untraced) {
      lead.target = of_step(batch.target);
      // The penalty divides by the values of all frames.
      const double factor = static_cast<double>(horizon) * weight_of(step) / weights;
      const Tensor term = horizon > 1 ? scale(penalty(frame, lead), static_cast<float>(factor)) : penalty(frame, lead);
      total = step == 0 ? term : total + term;
    }
    if (step + 1 == horizon) break;
    if (step < first_traced) frame = detach(frame);
    if (!is_training || untraced) frame = clamp(frame, -options.largest, options.largest);
    if (lead.mask.defined()) frame = multiply(frame, lead.mask);
    const Index earlier = history.shape().c - own.channels;
    history = earlier > 0 ? concatenate(take_channels(history, own.channels, earlier), frame) : frame;
  }
  return total;
}

io::Batch with_leads(io::Batch batch, Index leads, Index horizon) {
  if (leads >= horizon) return batch;
  const Index channels = batch.target.shape().c / horizon * leads;
  batch.target = take_channels(batch.target, 0, channels);
  if (batch.mask.defined()) batch.mask = take_channels(batch.mask, 0, channels);
  batch.global_values = divide_up(batch.global_values * leads, horizon);  // exact unless the mask moves
  batch.stable = false;
  return batch;
}

}  // namespace whorl::nn
