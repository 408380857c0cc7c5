// Keeps a long rollout of a statistically steady, periodic flow near the spectrum of its training data.
#pragma once

#include <whorl/nn/models/network.h>

namespace whorl::nn {

/// Scales each channel's Fourier modes, band by band, so that a band's energy E becomes E + rate (E_data - E). The
/// phases and the mean stay as they are. A convolution cannot see E, and so cannot learn such a restoring term.
class SpectralNudging final : public Module {
 public:
  /// `Architecture::nudging` is the rate, and `dense_field` is the grid.
  explicit SpectralNudging(const Architecture& architecture);

  /// Measures each band's mean energy.
  void set_units(const io::Dataset& data, const io::Normalization& normalization) const;

  /// Returns the change that this makes to a frame. It is small, so no gradient flows through it.
  Tensor forward(const Tensor& x) override;

 private:
  /// The Hartley transform, which is its own inverse.
  Tensor transformed(Tensor field) const;
  /// Returns a row of the channels' energies for each band.
  Tensor energies_of(const Tensor& modes) const;

  float rate_;
  Extent grid_;
  std::vector<const Variable*> hartley_;  // for each space axis
  const Variable& bands_;                 // for each mode, 1 in the channel of its band
  const Variable& energies_;
};

}  // namespace whorl::nn
