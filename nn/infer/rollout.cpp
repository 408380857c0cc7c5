#include <whorl/nn/infer/rollout.h>
#include <whorl/nn/ops/arithmetic.h>
#include <whorl/nn/ops/layout.h>

namespace whorl::nn {

Tensor Rollout::next() {
  if (latest_.defined()) {
    const Tensor frame = mask_.defined() ? multiply(latest_, mask_) : latest_;
    const Index earlier = history_.shape().c - frame.shape().c;
    history_ = earlier > 0 ? concatenate(take_channels(history_, frame.shape().c, earlier), frame) : frame;
  }
  return latest_ = (*model_)(history_);
}

Tensor unroll(Module& model, const io::Batch& batch) {
  Rollout rollout(model, batch.input);
  Tensor frames = rollout.next();
  const Index channels = frames.shape().c;
  while (frames.shape().c < batch.target.shape().c) {
    if (batch.mask.defined()) rollout.set_mask(take_channels(batch.mask, frames.shape().c - channels, channels));
    frames = concatenate(frames, rollout.next());
  }
  return frames;
}

}  // namespace whorl::nn
