// Cross-correlation with zero padding, in its three directions:
//
//   y[n, o, k] = sum over taps t and channels c of x[n, o * stride - padding + t, c] * w[k, t, c]
//
// The weights have the shape (output channels, depth, height, width, input channels). Cells outside x are zero, and the
// size of y implies the padding after each axis. fused/op.h offers other boundary conditions. A transposed convolution
// is BackwardData. With bfloat16 fields, w is bfloat16 too, but dw is float32.
#pragma once

#include <whorl/kernels/table.h>

namespace whorl::kernels::conv {

struct Window {
  Extent stride{1, 1, 1};
  Extent padding{};   ///< The zeros before each axis. It must not be negative.
  bool tf32 = false;  ///< Lets a GPU round float32 operands to TF32, for its tensor cores.

  Settings settings() const {
    return {{stride[0], stride[1], stride[2], padding[0], padding[1], padding[2], tf32 ? 1 : 0}, tf32};
  }
};

/// Counts a multiplication and an addition for each weight at each cell of y.
inline double flops_of(const View& w, const Shape& y) {
  return 2 * static_cast<double>(w.size()) * static_cast<double>(y.cells());
}

struct Forward {
  static constexpr std::string_view name = "conv.forward";
  Window window;
  View x;
  View w;
  Output y;

  auto operands() { return std::tie(x, w, y); }
  Settings settings() const { return window.settings(); }
  double flops() const { return flops_of(w, y.shape); }
  constexpr const View& subject() const { return x; }
};

struct BackwardData {
  static constexpr std::string_view name = "conv.backward_data";
  Window window;
  View dy;
  View w;
  Output dx;

  auto operands() { return std::tie(dy, w, dx); }
  Settings settings() const { return window.settings(); }
  double flops() const { return flops_of(w, dy.shape); }
  constexpr const View& subject() const { return dy; }
};

struct BackwardWeights {
  static constexpr std::string_view name = "conv.backward_weights";
  Window window;
  View x;
  View dy;
  Output dw;

  auto operands() { return std::tie(x, dy, dw); }
  Settings settings() const { return window.settings(); }
  double flops() const { return flops_of(dw, dy.shape); }
  constexpr const View& subject() const { return x; }
  constexpr const Output& total() const { return dw; }
};

}  // namespace whorl::kernels::conv
