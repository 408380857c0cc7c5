// Convolution of each channel with a filter of its own, without padding. The weights have the shape
// (1, depth, height, width, channels), and are never bfloat16.
#pragma once

#include <whorl/kernels/table.h>

namespace whorl::kernels::depthwise {

struct Window {
  Extent stride{1, 1, 1};
  Extent dilation{1, 1, 1};

  /// Returns the index of the value of x that the first tap reads, for a cell of y and its first channel.
  constexpr Index start_of(Index cell, const Shape& y, const Shape& x) const {
    const Index row = cell / y.w;
    return x.offset(row / y.h / y.d, row / y.h % y.d * stride[0], row % y.h * stride[1], cell % y.w * stride[2]);
  }

  /// Returns how far from there another tap reads.
  constexpr Index reach_of(Index tap, const Shape& w, const Shape& x) const {
    return x.offset(0, tap / w.w / w.h * dilation[0], tap / w.w % w.h * dilation[1], tap % w.w * dilation[2]);
  }
};

struct Forward {
  static constexpr std::string_view name = "depthwise.forward";
  Window window;
  bool flipped = false;  ///< Reverses the taps, which gives the gradient of x from a padded dy.
  View x;
  View w;
  Output y;

  double flops() const { return 2 * static_cast<double>(y.size()) * static_cast<double>(w.shape.cells()); }
  auto operands() { return std::tie(x, w, y); }
  constexpr const View& subject() const { return y; }
};

struct BackwardWeights {
  static constexpr std::string_view name = "depthwise.backward_weights";
  Window window;
  View x;
  View dy;
  Output dw;

  double flops() const { return 2 * static_cast<double>(dy.size()) * static_cast<double>(dw.shape.cells()); }
  auto operands() { return std::tie(x, dy, dw); }
  constexpr const View& subject() const { return dy; }
  constexpr const Output& total() const { return dw; }
};

}  // namespace whorl::kernels::depthwise
