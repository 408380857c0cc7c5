// Random tensors, drawn on the device. A step draws new ones each time, also when it is replayed as a graph. Each
// sample gets the same numbers on any number of ranks, and a run that continues from a checkpoint gets those it would
// have had. Outside a step, a `NoiseScope` sets the seed.
#pragma once

#include <whorl/nn/modules/module.h>

namespace whorl::nn {

/// Returns a tensor like x that is uniform between 0 and 1.
Tensor rand_like(const Tensor& x);
/// Returns a tensor like x from the standard normal distribution.
Tensor randn_like(const Tensor& x);
/// These return a tensor of another shape, such as a draw from a prior, for the samples that x holds.
Tensor rand_like(const Tensor& x, const Shape& shape);
Tensor randn_like(const Tensor& x, const Shape& shape);

/// Zeroes each value with this probability, and scales the others to keep the mean.
Tensor dropout(const Tensor& x, float probability);

/// Applies `dropout` in training, and does nothing otherwise.
class Dropout : public Module {
 public:
  explicit Dropout(float probability) : probability_(probability) {}
  Tensor forward(const Tensor& x) override { return training() ? dropout(x, probability_) : x; }

 private:
  float probability_;
};

}  // namespace whorl::nn
