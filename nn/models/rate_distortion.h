// Training an autoencoder for the fewest bytes at a given error.
#pragma once

#include <whorl/nn/models/autoencoder.h>
#include <whorl/nn/models/latent_prior.h>

namespace whorl::nn {

/// What a POD of the data's patches needs to reach a VRMSE.
struct RateEstimate {
  RateEstimate(const io::Dataset& data, const io::Normalization& normalization, double vrmse);

  double step;            ///< To which its coefficients may be rounded.
  double ratio;           ///< The values of a patch, over the modes whose coefficients are not nearly always 0 then.
  bool are_frames_alike;  ///< Whether successive samples are correlated.
};

/// Returns the bits for each value of the field, plus the error at its price in bits. If the prior sees the previous
/// frame, that is the batch's input, and the frame to code is its target.
Loss rate_distortion(Autoencoder& model, LatentPrior& prior, const io::Batch& batch, const Penalty& penalty,
                     bool is_training);

/// Rounds the weights to as few digits as the model's target allows, so that they compress well.
void round_weights(const Network& model);

}  // namespace whorl::nn
