// The sum of each channel over all samples and cells.
#pragma once

#include <whorl/kernels/table.h>

namespace whorl::kernels::sum {

struct Channels {
  static constexpr std::string_view name = "sum";
  View x;
  bool squared = false;  ///< Sums the squares instead.
  Output sums;

  auto operands() { return std::tie(x, sums); }
  constexpr const View& subject() const { return x; }
  constexpr const Output& total() const { return sums; }
};

}  // namespace whorl::kernels::sum
