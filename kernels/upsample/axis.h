// Up-sampling along one axis, in the form that separable.h needs.
#pragma once

#include <whorl/kernels/separable.h>
#include <whorl/kernels/upsample/op.h>

namespace whorl::kernels::upsample {

/// Output `o` lies at the input coordinate (o * step + shift) / unit. Integer arithmetic keeps long axes exact.
struct Axis {
  Index inputs;
  Index outputs;
  Index step;
  Index shift;
  Index unit;
  bool interpolates;

  template <class Visit>
  WHORL_HOST_DEVICE void sources(Index output, const Visit& visit) const {
    const Index place = output * step + shift > 0 ? output * step + shift : 0;
    const Index below = place / unit;
    const Index past = interpolates && below + 1 < inputs ? place - below * unit : 0;
    const float weight = static_cast<float>(past) / static_cast<float>(unit);
    visit(below, 1 - weight);
    if (past > 0) visit(below + 1, weight);
  }

  template <class Visit>
  WHORL_HOST_DEVICE void targets(Index input, const Visit& visit) const {
    // Only the outputs between this input's neighbours can read it.
    const Index first = input > 1 ? ((input - 1) * unit - shift) / step : 0;
    for (Index output = first; output < outputs && output * step + shift < (input + 1) * unit; ++output) {
      sources(output, [&](Index source, float weight) {
        if (source == input) visit(output, weight);
      });
    }
  }
};

inline Axis make_axis(Method method, Index inputs, Index outputs) {
  Axis axis{.inputs = inputs,
            .outputs = outputs,
            .step = inputs,
            .shift = 0,
            .unit = outputs,
            .interpolates = method != Method::nearest};
  if (method == Method::linear) {
    axis.step = 2 * inputs;
    axis.shift = inputs - outputs;
    axis.unit = 2 * outputs;
  } else if (method == Method::linear_corners && outputs > 1) {
    axis.step = inputs - 1;
    axis.unit = outputs - 1;
  }
  return axis;
}

inline Axes<Axis> axes(Method method, const Cutout& cutout, const Shape& x, const Shape& y) {
  return each_axis([&](int index) {
    if (index != cutout.axis) return make_axis(method, x.space()[index], y.space()[index]);
    Axis axis = make_axis(method, cutout.inputs, cutout.outputs);
    axis.inputs = x.space()[index];
    axis.outputs = y.space()[index];
    axis.shift += cutout.held_outputs.first * axis.step - cutout.first_input * axis.unit;
    return axis;
  });
}

}  // namespace whorl::kernels::upsample
