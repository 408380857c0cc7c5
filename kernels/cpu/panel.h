// The register block under the CPU's convolutions and matrix product.
#pragma once

#include <whorl/core/shape.h>

#include <array>
#include <span>

namespace whorl::kernels::cpu {

/// The elements of a row of `a`, relative to its pointer: for each start, `length` of them, `step` apart.
/// This is what lets a convolution read its windows in place, with no im2col.
struct Runs {
  std::span<const Index> starts;
  Index length = 0;
  Index step = 1;
};

/// Computes a block of `rows` x `columns` sums in registers: c[r][j] = sum over k of a[r][k] * b[k * columns + j].
struct Panel {
  static constexpr Index max_rows = 8;
  static constexpr Index max_columns = 32;
  using Rows = std::array<const float*, max_rows>;
  using Results = std::array<float*, max_rows>;

  Index rows;
  Index columns;
  void (*multiply)(const Rows& a, const Runs& runs, const float* b, const Results& c, bool accumulate);
};

/// The block that wastes the fewest lanes on a result this wide.
Panel panel_for(Index columns);

}  // namespace whorl::kernels::cpu
