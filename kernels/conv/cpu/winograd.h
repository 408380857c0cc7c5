// Winograd transforms along one axis of a block. All the faster axes together are contiguous, so the transforms fill
// every SIMD lane with any number of channels.
#pragma once

#include <whorl/core/shape.h>

#include <span>

namespace whorl::kernels::implicit_gemm {

/// The layout of one transform. The block is [outer][length][inner]. The transformed block has one *slab* for each
/// interpolation point, and a slab is [outer][winograd_tiles][inner].
struct Lines {
  Index outer;
  Index length;
  Index inner;
  Index winograd_tiles;
  Index slab_step;

  /// Treats each group of `stride` cells as one element, so a filter of twice the stride has two taps.
  static Lines along(int axis, const Shape& block, Index stride, Index winograd_tiles, Index slab_step) {
    Lines lines{.outer = block.n,
                .length = block.space()[axis] / stride,
                .inner = stride * block.c,
                .winograd_tiles = winograd_tiles,
                .slab_step = slab_step};
    for (int other = 0; other < 3; ++other) {
      if (other != axis) (other < axis ? lines.outer : lines.inner) *= block.space()[other];
    }
    return lines;
  }
};

/// If `inner` is shorter than a vector, a transform reads and writes up to one vector past the end.
using Transform = void (*)(const Lines& lines, const float* from, float* to);

/// The Winograd algorithm F(outputs, taps). A transform goes from a block to slabs. An inverse transform applies the
/// transposed matrix, and goes from slabs to a block.
struct Scheme {
  Index outputs;
  Index taps;
  double error_growth;  ///< The approximate factor by which the scheme multiplies the rounding error.
  Transform transform_input;
  Transform transform_weights;
  Transform transform_output;
  Transform inverse_transform_weights;
  Transform inverse_transform_output;

  Index points() const { return outputs + taps - 1; }
};

/// Returns the schemes, compiled for the instruction set in use.
std::span<const Scheme> schemes();

}  // namespace whorl::kernels::implicit_gemm
