// Softmax, and the standardisation in a layer norm. Both work on each cell's row of channels.
#pragma once

#include <whorl/kernels/table.h>

namespace whorl::kernels::rows {

enum class Kind : std::uint8_t { softmax, standardize };

struct Forward {
  static constexpr std::string_view name = "rows.forward";
  Kind kind = Kind::softmax;
  float epsilon = 0;  ///< Added to the variance.
  View x;
  View y;

  auto operands() { return std::tie(x, y); }
  constexpr const View& subject() const { return x; }
};

struct Backward {
  static constexpr std::string_view name = "rows.backward";
  Kind kind = Kind::softmax;
  float epsilon = 0;
  View saved;  ///< y for a softmax, and otherwise x.
  View dy;
  Output dx;

  auto operands() { return std::tie(saved, dy, dx); }
  constexpr const View& subject() const { return dy; }
};

}  // namespace whorl::kernels::rows
