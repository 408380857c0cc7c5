// Stepping in time with a model that turns some frames into the next.
#pragma once

#include <whorl/io/loading/batch.h>
#include <whorl/nn/modules/module.h>

namespace whorl::nn {

class Rollout {
 public:
  /// The frames lie side by side in the channels, the earliest first.
  Rollout(Module& model, Tensor history) : model_(&model), history_(std::move(history)) {}

  /// Masked cells, where this is 0, are fed back as 0, as the model saw them in training.
  void set_mask(Tensor mask) { mask_ = std::move(mask); }

  /// The model's next frame, which then joins the history in place of the earliest.
  Tensor next();

 private:
  Module* model_;
  Tensor history_;
  Tensor latest_;
  Tensor mask_;
};

/// As many frames as the batch's target has, side by side. Gradients flow through all steps. Where one pass fills the
/// target, as for any other task, this is just `model(batch.input)`.
Tensor unroll(Module& model, const io::Batch& batch);

}  // namespace whorl::nn
