// The loss of a next-step model on its own rollout.
#pragma once

#include <whorl/nn/models/network.h>

namespace whorl::nn {

/// The first two apply only while gradients are recorded.
struct RolloutTraining {
  /// The input gets normal noise of up to this standard deviation, which the model learns to remove.
  float noise = 0;
  /// If set, only the first step and so many last ones have a loss, and no gradient flows through the others. This is
  /// the pushforward of Brandstetter et al. (2022), and makes a long rollout cheap.
  std::optional<Index> backprop;
  /// Frames without a gradient are cut off at this size, so that a rollout that blows up still has a finite loss.
  float largest = 1e3;
};

/// Returns a mean of the penalties on the frames of the batch's target. The frame at lead k weighs 1 / sqrt(k), since
/// later errors are larger and would hide the first ones. A reduced-order model is judged by its states.
Tensor rollout_loss(Network& model, const io::Batch& batch, const Penalty& penalty,
                    const RolloutTraining& options = {});

/// Returns the batch with only the first frames of its target, which has `horizon` frames.
io::Batch with_leads(io::Batch batch, Index leads, Index horizon);

}  // namespace whorl::nn
