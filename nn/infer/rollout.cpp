#include <whorl/nn/infer/rollout.h>
#include <whorl/nn/models/latent_dynamics.h>
#include <whorl/nn/ops/arithmetic.h>
#include <whorl/nn/ops/layout.h>
#include <whorl/nn/ops/slicing.h>

#include <algorithm>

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

std::vector<Tensor> Rollout::next_frames(std::span<const Conditions> steps, Index gap) {
  std::vector<Tensor> frames;
  std::vector<Tensor> parameters;
  for (Index taken = 1; const Conditions& conditions : steps) {
    advance(conditions);
    if (taken++ % gap != 0) continue;
    frames.push_back(latest_);
    if (conditions.parameters.defined()) parameters.push_back(conditions.parameters);
  }
  if (reduced_ == nullptr || frames.empty()) return frames;
  const Tensor all = reduced_->to_frame(cat(frames, Axis::n),
                                        {.parameters = parameters.empty() ? Tensor() : cat(parameters, Axis::n)});
  const Shape one = all.shape().with_samples(latest_.shape().n);
  for (Index i = 0; Tensor& frame : frames) frame = all.alias(one, i++ * one.size());
  return frames;
}

Index Rollout::frames_at_once() const {
  if (reduced_ == nullptr) return 1;
  const Architecture& own = reduced_->architecture();
  return std::clamp<Index>((Index{1} << 19) / Shape::of(history_.shape().n, own.dense_field, own.channels).size(), 1,
                           128);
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
