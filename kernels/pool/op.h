// Pooling over windows that do not overlap. Cells past the last whole window are left out.
#pragma once

#include <whorl/kernels/table.h>

namespace whorl::kernels::pool {

struct Average {
  static constexpr std::string_view name = "pool.average";
  Extent window{1, 1, 1};
  View x;
  Output y;

  auto operands() { return std::tie(x, y); }
  constexpr const View& subject() const { return x; }
};

struct AverageBackward {
  static constexpr std::string_view name = "pool.average_backward";
  Extent window{1, 1, 1};
  View dy;
  Output dx;

  auto operands() { return std::tie(dy, dx); }
  constexpr const View& subject() const { return dy; }
};

/// The maximum of a window that contains a NaN is NaN.
struct Max {
  static constexpr std::string_view name = "pool.max";
  Extent window{1, 1, 1};
  View x;
  View y;

  auto operands() { return std::tie(x, y); }
  constexpr const View& subject() const { return y; }
};

/// The gradient goes to the first cell that equals the maximum, as in PyTorch.
struct MaxBackward {
  static constexpr std::string_view name = "pool.max_backward";
  Extent window{1, 1, 1};
  View x;
  View y;
  View dy;
  Output dx;

  auto operands() { return std::tie(x, y, dy, dx); }
  constexpr const View& subject() const { return dy; }
};

}  // namespace whorl::kernels::pool
