// Cross-correlation with zero padding, in its three directions:
//
//   y[n, o, k] = sum over taps t and channels c of x[n, o * stride - padding + t, c] * w[k, t, c]
//
// The weights have the shape (output channels, depth, height, width, input channels). Cells outside x are
// zero; the padding after an axis is whatever the size of y implies. Other boundaries come from the pad op.
// A transposed convolution is BackwardData.
#pragma once

#include <whorl/kernels/table.h>

namespace whorl::kernels::conv {

struct Window {
  Extent stride{1, 1, 1};
  Extent padding{};  ///< Before each axis; never negative.
};

struct Forward {
  static constexpr std::string_view name = "conv.forward";
  Window window;
  View x;
  View w;
  Output y;

  constexpr const View& subject() const { return x; }
};

struct BackwardData {
  static constexpr std::string_view name = "conv.backward_data";
  Window window;
  View dy;
  View w;
  Output dx;

  constexpr const View& subject() const { return dy; }
};

struct BackwardWeights {
  static constexpr std::string_view name = "conv.backward_weights";
  Window window;
  View x;
  View dy;
  Output dw;

  constexpr const View& subject() const { return x; }
  constexpr const Output& total() const { return dw; }
};

}  // namespace whorl::kernels::conv
