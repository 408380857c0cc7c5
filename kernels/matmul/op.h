// The matrix product c = a * b. A tensor is read as a row-major matrix, with a row for each cell and a column for each
// channel, or as a stack of `batches` such matrices.
#pragma once

#include <whorl/kernels/table.h>

namespace whorl::kernels::matmul {

/// On a GPU, each operand may be float32 or bfloat16.
struct Product {
  static constexpr std::string_view name = "matmul";
  View a;
  bool transpose_a = false;
  View b;
  bool transpose_b = false;
  Output c;
  Index batches = 1;
  bool shares_a = false;  ///< Whether a is one matrix, which multiplies each of b's.

  Index rows() const { return c.shape.cells() / batches; }
  Index columns() const { return c.shape.c; }
  Index depth() const { return transpose_b ? b.shape.c : b.shape.cells() / batches; }
  /// Returns the distance from one of a's matrices to the next.
  Index a_stride() const { return shares_a ? 0 : a.size() / batches; }

  double flops() const { return 2 * static_cast<double>(c.size()) * static_cast<double>(depth()); }
  auto operands() { return std::tie(a, b, c); }
  constexpr const View& subject() const { return c.size() == 0 ? c : b; }
  constexpr const Output& total() const { return c; }
};

}  // namespace whorl::kernels::matmul
