// The CPU's implementation of the separable maps in separable.h.
#pragma once

#include <whorl/core/view.h>
#include <whorl/kernels/separable.h>

#include <span>
#include <vector>

namespace whorl::kernels::cpu {

/// A table of the inputs and weights of each output cell along one axis.
class AxisTaps {
 public:
  struct Tap {
    Index input;
    float weight;
  };

  template <class Axis>
  AxisTaps(const Axis& axis, Index outputs) {
    for (Index output = 0; output < outputs; ++output) {
      axis.sources(output, [&](Index input, float weight) { taps_.push_back({.input = input, .weight = weight}); });
      ends_.push_back(taps_.size());
    }
  }

  std::span<const Tap> operator[](Index output) const {
    return {taps_.data() + ends_[output], taps_.data() + ends_[output + 1]};
  }

 private:
  std::vector<Tap> taps_;
  std::vector<std::size_t> ends_{0};
};

template <class Axis>
Axes<AxisTaps> taps_of(const Axes<Axis>& axes, const Shape& out) {
  return each_axis([&](int axis) { return AxisTaps(axes[axis], out.space()[axis]); });
}

void apply_taps(const Axes<AxisTaps>& taps, const View& in, const Output& out);

template <class Axis>
void resample(const Axes<Axis>& axes, const View& in, const Output& out) {
  apply_taps(taps_of(axes, out.shape), in, out);
}

}  // namespace whorl::kernels::cpu
