// Autoregressive rollouts: stepping in time with a model that predicts the next frame from the latest ones.
#pragma once

#include <whorl/io/loading/batch.h>
#include <whorl/nn/modules/module.h>

namespace whorl::nn {

class Rollout {
 public:
  /// `history` holds the starting frames, stacked along the channels, earliest first.
  Rollout(Module& model, Tensor history) : model_(&model), history_(std::move(history)) {}

  /// Cells where the mask is 0 are fed back to the model as 0, as it saw them in training.
  void set_mask(Tensor mask) { mask_ = std::move(mask); }

  /// Returns the model's next frame, which then replaces the earliest frame of the history.
  Tensor next();

 private:
  Module* model_;
  Tensor history_;
  Tensor latest_;
  Tensor mask_;
};

/// Returns a rollout of as many frames as the batch's target has, stacked along the channels. Gradients flow through
/// all steps. If the target is one frame, or the task does not step in time, this is just `model(batch.input)`.
Tensor unroll(Module& model, const io::Batch& batch);

}  // namespace whorl::nn
