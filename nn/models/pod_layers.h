// The layers that apply a refined POD, which "cae" uses on fields of its own size where its network is no better.
#pragma once

#include <whorl/nn/models/autoencoder.h>
#include <whorl/physics/refined_pod.h>

namespace whorl::nn {

/// Computes what `physics::reconstruct` does, on any device and always in float32. Training does not change the
/// weights.
///
/// The latent has the network's shape. Channels last, it holds each code's coefficients in turn, and then zeros. A
/// sample that the network restores clearly better gets the network's latent instead, whose last value is never zero.
class PodLayers final : public Module {
 public:
  explicit PodLayers(const Architecture& architecture);

  Tensor encode(const Tensor& field, Autoencoder& network) const;
  Tensor decode(const Tensor& latent, Autoencoder& network) const;
  /// Applies the POD alone.
  Tensor forward(const Tensor& field) override { return from_coefficients(to_coefficients(field)); }

 private:
  struct Code {
    Extent patch;
    Shape coefficients;  ///< Those of one sample.
    io::AxisSet overlaps;
    const Variable* encoder;  ///< The decoder, if the weights are tied.
    const Variable* bias;
    const Variable* decoder;
  };

  Tensor to_coefficients(const Tensor& field) const;
  Tensor from_coefficients(const Tensor& latent) const;
  Tensor restore(const Code& code, const Tensor& coefficients) const;

  Extent field_;
  io::AxisSet periodic_;
  Shape latent_;
  std::vector<Code> codes_;
  bool can_choose_ = false;  // whether the latent's last value can say which of the two made it
};

/// Returns a copy of a "cae" that applies `codes` to fields of the size `field`. With no codes, the copy is the network
/// alone.
std::unique_ptr<Autoencoder> with_pod(const Autoencoder& model, const physics::RefinedPod& codes, const Extent& field);

}  // namespace whorl::nn
