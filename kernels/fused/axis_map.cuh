// The mapping between the input and output cells of an up-sampled axis, in device code.
#pragma once

#include <whorl/kernels/upsample/axis.h>
#include <whorl/kernels/cuda/indexing.cuh>

namespace whorl::kernels::fused {

/// A version of upsample::Axis that uses 32-bit arithmetic and no division instructions.
class AxisMap {
 public:
  /// An output lies `fraction` of the way from input `below` to the next input.
  struct Place {
    int below;
    float fraction;
  };

  AxisMap() = default;
  explicit AxisMap(const upsample::Axis& axis)
      : inputs_(static_cast<int>(axis.inputs)),
        outputs_(static_cast<int>(axis.outputs)),
        shift_(static_cast<int>(axis.shift)),
        step_(static_cast<int>(axis.step)),
        per_step_(std::max<Index>(axis.step, 1)),
        unit_(axis.unit),
        per_unit_(axis.interpolates ? 1 / static_cast<float>(axis.unit) : 0) {
    if (axis.step == axis.unit) *this = AxisMap(inputs_);
  }

  __device__ Place place(int output) const {
    int below = std::max(output * step_ + shift_, 0);
    const int fraction = unit_.divmod(below);
    return {.below = below, .fraction = below + 1 < inputs_ ? static_cast<float>(fraction) * per_unit_ : 0};
  }

  /// Returns an output's signed distance from an input. The interpolation weight is 1 - |distance|, if that is
  /// positive.
  __device__ float distance(int input, int output) const {
    const auto [below, fraction] = place(output);
    return static_cast<float>(below - input) + fraction;
  }

  /// Returns the first output that reads this input or a later input.
  __device__ int first_reader(int input) const {
    int output = input > 1 ? per_step_.quotient(std::max((input - 1) * unit_.value() - shift_, 0)) : 0;
    while (output < outputs_ && distance(input, output) <= -1) ++output;
    return output;
  }

  /// Returns the first output, from `output` on, that reads only inputs after this input.
  __device__ int end_of_readers(int input, int output) const {
    while (output < outputs_ && place(output).below <= input) ++output;
    return output;
  }

  __device__ int clamp(int input) const { return std::max(0, std::min(input, inputs_ - 1)); }

 private:
  explicit AxisMap(int size) : inputs_(size), outputs_(size) {}

  int inputs_ = 1;
  int outputs_ = 1;
  int shift_ = 0;
  int step_ = 1;
  cuda::Divisor per_step_;
  cuda::Divisor unit_;
  float per_unit_ = 0;
};

}  // namespace whorl::kernels::fused
