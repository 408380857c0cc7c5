// y = x + one number for each channel. Without x it spreads those numbers over the cells, which is the
// gradient of a sum; the gradient of the bias is a sum in turn.
#pragma once

#include <whorl/kernels/table.h>

namespace whorl::kernels::bias {

struct Add {
  static constexpr std::string_view name = "bias";
  View x;  ///< Optional.
  View bias;
  Output y;

  auto operands() { return std::tie(x, bias, y); }
  constexpr const View& subject() const { return y; }
};

}  // namespace whorl::kernels::bias
