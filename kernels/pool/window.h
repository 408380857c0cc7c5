// Pooling windows, for the CPU and CUDA alike.
#pragma once

#include <whorl/kernels/pool/op.h>
#include <whorl/kernels/separable.h>

namespace whorl::kernels::pool {

/// Average pooling along one axis, in the form that separable.h needs.
struct Axis {
  Index window;
  Index outputs;

  template <class Visit>
  WHORL_HOST_DEVICE void sources(Index output, const Visit& visit) const {
    for (Index tap = 0; tap < window; ++tap) visit(output * window + tap, 1 / static_cast<float>(window));
  }

  template <class Visit>
  WHORL_HOST_DEVICE void targets(Index input, const Visit& visit) const {
    if (input / window < outputs) visit(input / window, 1 / static_cast<float>(window));
  }
};

inline Axes<Axis> axes(const Extent& window, const View& y) {
  return each_axis([&](int axis) { return Axis{.window = window[axis], .outputs = y.shape.space()[axis]}; });
}

/// Returns whether some cells of x lie in no window, and so need their gradient zeroed separately.
inline bool leaves_cells_out(const MaxBackward& args) { return args.dy.size() * volume(args.window) != args.dx.size(); }

/// Calls `visit(offset)` for the cells of a window in memory order. Offsets are relative to the window's first cell.
template <class Visit>
WHORL_HOST_DEVICE void for_each_tap(const Extent& window, const Shape& x, const Visit& visit) {
  for (Index z = 0; z < window[0]; ++z) {
    for (Index y = 0; y < window[1]; ++y) {
      for (Index w = 0; w < window[2]; ++w) visit(x.offset(0, z, y, w));
    }
  }
}

}  // namespace whorl::kernels::pool
