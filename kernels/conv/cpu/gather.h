// A convolution in either direction, as a product of windows by columns of weights.
#pragma once

#include <whorl/core/boundary.h>
#include <whorl/core/shard.h>
#include <whorl/kernels/conv/op.h>

namespace whorl::kernels::implicit_gemm {

/// Output `o` reads the input cells from `origin + o * stride` on, `taps` of them. It may hold several cells of the
/// result, which serves two ends:
///
///   - Going backward through a stride, the cells of one *phase* (position modulo the stride) meet only every
///     stride-th weight. An output holds one cell of each phase, so no zeros are put between the inputs.
///   - Few channels would leave lanes empty. `abreast` outputs along x then pass as one, with a longer window.
///
/// The columns of an output are ordered by (place abreast, phase, channel).
struct Gather {
  Shape input;
  Shape result;
  Shape weights;
  bool transposed = false;
  Boundaries boundaries{};  ///< Of the input.
  Extent taps{};
  Extent stride{1, 1, 1};
  Extent origin{};
  Extent outputs{};
  Extent phases{1, 1, 1};
  Index abreast = 1;
  Extent first_result{};  ///< The first cell that output 0 holds. It may lie before the result.
  Extent first_weight{};  ///< The weight that phase 0 meets at tap 0. It may lie outside the kernel.

  static Gather forward(const conv::Window& window, const Shape& x, const Shape& w, const Shape& y);
  static Gather backward(const conv::Window& window, const Shape& dy, const Shape& w, const Shape& dx);
  Gather with(const Boundaries& edges) const {
    Gather bounded = *this;
    bounded.boundaries = edges;
    return bounded;
  }
  Gather widened(Index times) const;

  Index columns() const { return abreast * volume(phases) * result.c; }
  /// The result cells that an output holds.
  Extent cells() const { return {phases[0], phases[1], phases[2] * abreast}; }

  /// The weights of a column: the taps that have one, and where they are stored.
  struct Column {
    std::array<Range, 3> taps;
    Index first;  ///< For the first of those taps, and input channel 0.
    Extent tap_step;
    Index channel_step;
  };
  Column column(Index index) const;

  bool operator==(const Gather&) const = default;
};

}  // namespace whorl::kernels::implicit_gemm
