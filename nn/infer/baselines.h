// Predictions of a field that need no model, against which a surrogate's errors are judged.
#pragma once

#include <whorl/io/select/dataset.h>

#include <functional>
#include <span>
#include <string>
#include <vector>

namespace whorl::nn {

struct Baseline {
  std::string name;
  /// Returns the guess for a box of a frame of the size `field`, which serves for every lead time. `last_frame` is that
  /// box of the model's last input frame, with NaN where it is masked. Both are normalised and channels last.
  std::function<std::vector<float>(const Extent& field, const io::Box& box, std::span<const float> last_frame)> predict;
  /// Instead: returns the whole frame so many steps after that one. The model must take whole fields too.
  std::function<std::vector<float>(std::span<const float> last_frame, Index steps)> advance;
};

/// Returns a baseline that leaves the input's last frame unchanged.
Baseline unchanged_input(std::string name);

/// Returns a baseline that guesses the mean of evenly spread samples of the frame's size. For a statistically steady
/// flow, no other constant field does better.
Baseline mean_field(std::string name, const io::Dataset& data, const io::Normalization& normalization);

}  // namespace whorl::nn
