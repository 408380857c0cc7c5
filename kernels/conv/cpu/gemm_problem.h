// Maps a convolution, forward or backward, to a GEMM. A row of A is an input window, and a column of B is a filter.
#pragma once

#include <whorl/core/boundary.h>
#include <whorl/core/shard.h>
#include <whorl/kernels/conv/op.h>

namespace whorl::kernels::implicit_gemm {

/// The GEMM has a row for each *output*. Output `o` reads a window of `taps` input cells that starts at
/// `origin + o * stride`. An output may hold several cells of the result, for two reasons:
///
///   - In the backward pass of a strided convolution, the cells of one *phase* (position modulo the stride) use only
///     every stride-th weight. An output holds one cell of each phase, so no zeros are inserted between the inputs.
///   - With few channels, SIMD lanes would be idle. `x_fold` neighbouring outputs along x are then folded into one
///     output with a longer window.
///
/// The GEMM's columns are ordered by position in the fold, phase and channel.
struct GemmProblem {
  Shape input;
  Shape result;
  Shape weights;
  bool transposed = false;
  Boundaries boundaries{};  ///< The input's boundary conditions.
  Extent taps{};
  Extent stride{1, 1, 1};
  Extent origin{};
  Extent outputs{};
  Extent phases{1, 1, 1};
  Index x_fold = 1;
  Extent first_result{};  ///< The first result cell of output 0. It may lie before the start of the result.
  Extent first_weight{};  ///< The weight that phase 0 uses at tap 0. It may lie outside the filter.

  static GemmProblem forward(const conv::Window& window, const Shape& x, const Shape& w, const Shape& y);
  static GemmProblem backward(const conv::Window& window, const Shape& dy, const Shape& w, const Shape& dx);
  GemmProblem with(const Boundaries& edges) const {
    GemmProblem bounded = *this;
    bounded.boundaries = edges;
    return bounded;
  }
  /// Returns the same convolution with `times` outputs along x folded into each row of the GEMM.
  GemmProblem folded(Index times) const;

  Index columns() const { return x_fold * volume(phases) * result.c; }
  /// Returns the extent of the result cells in one output.
  Extent cells() const { return {phases[0], phases[1], phases[2] * x_fold}; }

  /// Locates one GEMM column in the weight tensor: the taps that have a weight, and the strides between them.
  struct Column {
    std::array<Range, 3> taps;
    Index first;  ///< The index of the weight for the first such tap and input channel 0.
    Extent tap_step;
    Index channel_step;
  };
  Column column(Index index) const;

  bool operator==(const GemmProblem&) const = default;
};

}  // namespace whorl::kernels::implicit_gemm
