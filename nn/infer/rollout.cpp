#include <whorl/nn/infer/rollout.h>
#include <whorl/nn/models/latent_dynamics.h>
#include <whorl/nn/ops/arithmetic.h>
#include <whorl/nn/ops/layout.h>

namespace whorl::nn {

Rollout::Rollout(Module& model, Tensor history)
    : model_(&model), reduced_(dynamic_cast<const LatentDynamics*>(&model)), history_(std::move(history)) {
  if (reduced_ != nullptr) model_ = &reduced_->dynamics();
}

Tensor Rollout::advance(const Conditions& conditions) {
  if (latest_.defined()) {
    const Tensor frame = mask_.defined() && reduced_ == nullptr ? multiply(latest_, mask_) : latest_;
    const Index earlier = history_.shape().c - frame.shape().c;
    history_ = earlier > 0 ? concatenate(take_channels(history_, frame.shape().c, earlier), frame) : frame;
  } else if (reduced_ != nullptr) {
    reduced_->architecture().require_size(extent_of(history_));
    history_ = reduced_->to_states(history_, conditions);
  }
  return latest_ = (*model_)(conditions.after(history_));
}

Tensor Rollout::next(const Conditions& conditions) {
  advance(conditions);
  return reduced_ != nullptr ? reduced_->to_frame(latest_, conditions) : latest_;
}

Tensor unroll(Module& model, const io::Batch& batch) {
  const auto* const network = dynamic_cast<const Network*>(&model);
  const auto conditions_at = [&](Index step) {
    return network != nullptr ? Conditions::of(batch, network->architecture().task.conditioning, step) : Conditions();
  };
  Rollout rollout(model, batch.input);
  Tensor frames = rollout.next(conditions_at(0));
  const Index channels = frames.shape().c;
  for (Index step = 1; step * channels < batch.target.shape().c; ++step) {
    if (batch.mask.defined()) rollout.set_mask(take_channels(batch.mask, (step - 1) * channels, channels));
    frames = concatenate(frames, rollout.next(conditions_at(step)));
  }
  return frames;
}

}  // namespace whorl::nn
