// Padding along one axis, in the form that separable.h needs.
#pragma once

#include <whorl/kernels/pad/op.h>
#include <whorl/kernels/separable.h>

#include <algorithm>
#include <limits>

namespace whorl::kernels::pad {

struct Axis {
  Index inputs;
  Index outputs;
  Index before;
  Boundary boundary;

  /// Returns the input cell that an output copies, or -1 for a zero.
  constexpr Index source(Index output) const {
    const Index cell = output - before;
    if (cell >= 0 && cell < inputs) return cell;
    if (boundary == Boundary::zero) return -1;
    if (boundary == Boundary::replicate || inputs == 1) return cell < 0 ? 0 : inputs - 1;
    const Index period = boundary == Boundary::periodic ? inputs : 2 * (inputs - 1);
    const Index wrapped = (cell % period + period) % period;
    return wrapped < inputs ? wrapped : period - wrapped;
  }

  /// Returns how many outputs, from `output` on, copy consecutive inputs or are all zeros.
  constexpr Index run_from(Index output) const {
    const Index cell = output - before;
    if (boundary == Boundary::periodic || (cell >= 0 && cell < inputs)) return inputs - source(output);
    if (boundary != Boundary::zero) return 1;
    return cell < 0 ? -cell : std::numeric_limits<Index>::max();
  }

  template <class Visit>
  WHORL_HOST_DEVICE void sources(Index output, const Visit& visit) const {
    if (const Index input = source(output); input >= 0) visit(input, 1.F);
  }

  template <class Visit>
  WHORL_HOST_DEVICE void targets(Index input, const Visit& visit) const {
    // Visits the input's own position, and then the padding before and after. `visit` has a single call site, which
    // keeps the code small when three axes are nested.
    const Index reach = std::max(before, outputs - before - inputs);
    const bool copies = boundary != Boundary::zero && (input <= reach || input >= inputs - 1 - reach);
    const Index leading = copies && before > 0 ? before : 0;
    const Index trailing = copies && outputs > before + inputs ? outputs - before - inputs : 0;
    for (Index k = -1; k < leading + trailing; ++k) {
      const Index in_padding = k < leading ? k : before + inputs + k - leading;
      const Index output = k < 0 ? input + before : in_padding;
      if (output >= 0 && output < outputs && source(output) == input) visit(output, 1.F);
    }
  }
};

inline Axes<Axis> axes(const Edges& edges, const View& x, const View& y) {
  return each_axis([&](int axis) {
    return Axis{.inputs = x.shape.space()[axis],
                .outputs = y.shape.space()[axis],
                .before = edges.before[axis],
                .boundary = edges.boundaries[axis]};
  });
}

}  // namespace whorl::kernels::pad
