// The spectral convolution of a Fourier neural operator (Li et al., 2021).
#pragma once

#include <whorl/nn/modules/module.h>

namespace whorl::nn {

/// Transforms x along its last `dimensions` axes, mixes the channels of each of the lowest frequencies by a complex
/// matrix, and transforms back. It takes fields of any size that has those frequencies.
///
/// The last axis keeps the frequencies 0 to modes - 1, and each other axis also -modes to -1, in that order. The
/// weights have the shape (frequencies, 1, 1, inputs, 2 outputs), with the real parts before the imaginary ones.
Tensor spectral_conv(const Tensor& x, const Tensor& weights, int dimensions, const Extent& modes);

/// Multiplies each line of cells along a space axis, from 0 for the depth to 2, by a square matrix with a row for each
/// sample. No gradient flows to the matrix.
Tensor multiply_along(const Tensor& matrix, const Tensor& x, int axis);

class SpectralConv : public Module {
 public:
  SpectralConv(Index inputs, Index outputs, int dimensions, const Extent& modes);
  Tensor forward(const Tensor& x) override { return spectral_conv(x, weight_.value, dimensions_, modes_); }

 private:
  int dimensions_;
  Extent modes_;
  Variable& weight_;
};

}  // namespace whorl::nn
