// The matrix product c = a * b. A tensor is read as a row-major matrix, with a row for each cell and a column for each
// channel.
#pragma once

#include <whorl/kernels/table.h>

namespace whorl::kernels::matmul {

struct Product {
  static constexpr std::string_view name = "matmul";
  View a;
  bool transpose_a = false;
  View b;
  bool transpose_b = false;
  Output c;

  Index rows() const { return c.shape.cells(); }
  Index columns() const { return c.shape.c; }
  Index depth() const { return transpose_a ? a.shape.cells() : a.shape.c; }

  double flops() const { return 2 * static_cast<double>(c.size()) * static_cast<double>(depth()); }
  auto operands() { return std::tie(a, b, c); }
  constexpr const View& subject() const { return a; }
  constexpr const Output& total() const { return c; }
};

}  // namespace whorl::kernels::matmul
