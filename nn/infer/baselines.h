// Predictions of a field that need no model, against which a surrogate's errors are judged.
#pragma once

#include <whorl/io/select/dataset.h>

#include <functional>
#include <string>
#include <vector>

namespace whorl::nn {

struct Baseline {
  std::string name;
  /// Returns the guess for a frame of this shape, which serves for every lead time. `last_frame` is the last frame of
  /// the model's input, with NaN where it is masked. Both frames are normalised and channels last.
  std::function<std::vector<float>(const Shape& shape, const std::vector<float>& last_frame)> predict;
};

/// Returns a baseline that leaves the input's last frame unchanged.
Baseline unchanged_input(std::string name);

/// Returns a baseline that guesses the mean of evenly spread samples of the frame's size. For a statistically steady
/// flow, no other constant field does better.
Baseline mean_field(std::string name, const io::Dataset& data, const io::Normalization& normalization);

}  // namespace whorl::nn
