// Fixed-point copies of a network's layers, which give the same bits on every machine. Stored archives depend on every
// bit of their results, so this arithmetic is part of the file format and must never change.
#pragma once

#include <whorl/nn/ops/conv.h>

namespace whorl::codec::exact {

/// The bits after the point of an activation.
inline constexpr int value_bits = 12;

/// One sample's activations: integers held in doubles, channels last.
struct Numbers {
  Shape shape;
  std::vector<double> values;
};

/// Convert between a number and an activation.
double to_activation(float number);
inline double to_number(double activation) { return activation / (1 << value_bits); }

/// A transposed convolution: each input cell adds a patch to the output. Ordinary convolutions are converted to this.
class Layer {
 public:
  /// Copies the weights of the model's layer `name`.
  Layer(const nn::Module& model, const std::string& name, const nn::ConvOptions& options, bool transposed = false);

  /// Returns the layer's activations. Another layer's sums for its own input may be added before they are rounded.
  Numbers operator()(const Numbers& input, const Layer* other = nullptr, const Numbers& other_input = {}) const;

 private:
  void add_patch(const double* patch, Index cell, const Shape& from, Numbers& sums) const;
  void add_patches(const Numbers& input, Numbers& sums) const;

  Shape kernel_;  // inputs, taps and outputs
  Extent stride_;
  Extent before_;  // the padding at the start of each axis
  Boundaries boundaries_;
  std::vector<double> weights_;  // a padded row for each input, in panels
  std::vector<double> bias_;
  double largest_input_;
};

Numbers silu(Numbers numbers);

/// Returns the values of the model's variable `name`, or none.
std::vector<float> values_of(const nn::Module& model, const std::string& name);

}  // namespace whorl::codec::exact
