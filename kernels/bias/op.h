// y = x + bias, with one bias for each channel. Without x, the kernel broadcasts the bias over all cells, which is the
// gradient of sum/op.h. The gradient of the bias is in turn that sum.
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
