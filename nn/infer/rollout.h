// Autoregressive rollouts: stepping in time with a model that predicts the next frame from the latest ones.
#pragma once

#include <whorl/nn/models/conditions.h>
#include <whorl/nn/models/network.h>

namespace whorl::nn {

class LatentDynamics;

class Rollout {
 public:
  /// `history` holds the starting frames, stacked along the channels, earliest first. A reduced-order model encodes
  /// them once, and stays in its latent from then on.
  Rollout(Module& model, Tensor history);

  /// Cells where the mask is 0 are fed back to the model as 0, as it saw them in training.
  void set_mask(Tensor mask) { mask_ = std::move(mask); }

  /// Returns the model's next frame, which then replaces the earliest frame of the history.
  Tensor next(const Conditions& conditions = {});

  /// Takes the same step, but returns a reduced-order model's state, and does not decode it.
  Tensor advance(const Conditions& conditions = {});

  /// Takes a step for each of the conditions, and returns the frame after every `gap`-th. A reduced-order model decodes
  /// only those, and all at once, which is much faster.
  std::vector<Tensor> next_frames(std::span<const Conditions> steps, Index gap = 1);
  /// Returns how many frames are worth asking for at once.
  Index frames_at_once() const;

 private:
  Module* model_;
  const LatentDynamics* reduced_;
  Tensor history_;
  Tensor latest_;
  Tensor mask_;
};

/// Returns a rollout of as many frames as the batch's target has, stacked along the channels. Gradients flow through
/// all steps. If the target is one frame, or the task does not step in time, this is just one call of the model.
Tensor unroll(Module& model, const io::Batch& batch);

}  // namespace whorl::nn
