// A reduced-order model: a next-step model that works on the latent of an autoencoder, which stays as it is.
#pragma once

#include <whorl/nn/models/autoencoder.h>
#include <whorl/nn/models/conditions.h>

namespace whorl::nn {

/// Returns the architecture that steps fields of this size, from those of its two parts.
Architecture latent_architecture(const Architecture& autoencoder, const Architecture& dynamics, const Extent& field);

/// A *state* is a latent less its mean, in units of its usual size. All channels share that unit, so that the error of
/// a state weighs them as the decoder does.
class LatentDynamics final : public Network {
 public:
  explicit LatentDynamics(const Architecture& architecture);

  Autoencoder& autoencoder() const { return autoencoder_; }
  /// Returns the next-step model of the states.
  Network& dynamics() const { return dynamics_; }

  /// Returns the state of each of some frames, side by side in the channels as the frames are.
  Tensor to_states(const Tensor& frames, const Conditions& conditions) const;
  Tensor to_frame(const Tensor& state, const Conditions& conditions) const;
  Tensor to_latent(const Tensor& state) const;

  /// Measures the latent's mean and size.
  void start_from(const io::Dataset& data, const io::Normalization& normalization) override;
  Tensor forward(const Tensor& x) override;

 private:
  /// Adds the parameters only if the autoencoder has them too.
  Tensor for_autoencoder(const Tensor& x, const Conditions& conditions) const;

  Autoencoder& autoencoder_;
  Network& dynamics_;
  Variable& mean_;
  Variable& unit_;
};

}  // namespace whorl::nn
