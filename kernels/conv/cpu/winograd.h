// Winograd's transforms along one axis of a block. Whatever lies inside that axis is contiguous, so they fill every
// lane with any number of channels.
#pragma once

#include <whorl/core/shape.h>

#include <span>

namespace whorl::kernels::implicit_gemm {

/// A block of [outer][length][inner] values, and its image: for each point, a slab of [outer][tiles][inner].
struct Lines {
  Index outer;
  Index length;
  Index inner;
  Index tiles;
  Index slab_step;

  /// Each `stride` cells count as one, so a kernel of twice the stride has two taps.
  static Lines along(int axis, const Shape& block, Index stride, Index tiles, Index slab_step) {
    Lines lines{.outer = block.n,
                .length = block.space()[axis] / stride,
                .inner = stride * block.c,
                .tiles = tiles,
                .slab_step = slab_step};
    for (int other = 0; other < 3; ++other) {
      if (other != axis) (other < axis ? lines.outer : lines.inner) *= block.space()[other];
    }
    return lines;
  }
};

/// Where `inner` is less than a vector, a transform reads and writes up to one vector past the end.
using Transform = void (*)(const Lines& lines, const float* from, float* to);

/// F(outputs, taps). To split is to go from a block to slabs, and to merge is its transpose.
struct Scheme {
  Index outputs;
  Index taps;
  double error_growth;  ///< About what it multiplies the rounding error by.
  Transform split_input;
  Transform split_weights;
  Transform split_output;
  Transform merge_weights;
  Transform merge_output;

  Index points() const { return outputs + taps - 1; }
};

/// Those of the instruction set in use.
std::span<const Scheme> schemes();

}  // namespace whorl::kernels::implicit_gemm
