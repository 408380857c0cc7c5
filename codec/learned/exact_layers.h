// Fixed-point copies of a network's layers, which give the same bits on every machine. Stored archives depend on every
// bit of their results, so this arithmetic is part of the file format and must never change.
#pragma once

#include <whorl/codec/learned/exact_matrix.h>
#include <whorl/nn/ops/conv.h>

#include <algorithm>
#include <cmath>

namespace whorl::codec::exact {

/// The bits after the point of an activation.
inline constexpr int value_bits = 12;
inline constexpr double largest_value = 0x1p24;

/// Returns a number with so many bits after the point, as a whole number. Halves round away from 0, and NaN gives 0.
inline double to_fixed(float number, int bits, double largest) {
  // Scaling by a power of two is exact, and so is adding a half to the few digits of a float.
  const double scaled = std::clamp(number * static_cast<double>(Index{1} << bits), -largest, largest);
  return std::isnan(number) ? 0 : static_cast<double>(static_cast<Index>(scaled + std::copysign(0.5, scaled)));
}

/// One sample's activations: integers held in doubles, channels last.
struct Numbers {
  Shape shape;
  std::vector<double> values;
};

/// Convert between a number and an activation.
inline double to_activation(float number) { return to_fixed(number, value_bits, largest_value); }
inline double to_number(double activation) { return activation / (1 << value_bits); }

/// A transposed convolution: each input cell adds a patch to the output. Ordinary convolutions are converted to this.
class Layer {
 public:
  /// Copies the weights of the model's layer `name`.
  Layer(const nn::Module& model, const std::string& name, const nn::ConvOptions& options, bool transposed = false);

  /// Returns the layer's activations. Another layer's sums for its own input may be added before they are rounded.
  Numbers operator()(const Numbers& input, const Layer* other = nullptr, const Numbers& other_input = {}) const;

 private:
  void add_patch(const Matrix::Part& patch, const Shape& from, Numbers& sums) const;
  void add_patches(const Numbers& input, Numbers& sums) const;

  Shape kernel_;  // inputs, taps and outputs
  Extent stride_;
  Extent before_;  // the padding at the start of each axis
  Boundaries boundaries_;
  Matrix weights_;  // a row for each input
  std::vector<double> bias_;
  double largest_input_;
};

Numbers silu(Numbers numbers);

/// Returns the values of the model's variable `name`, or none.
std::vector<float> values_of(const nn::Module& model, const std::string& name);

}  // namespace whorl::codec::exact
