// The sum or the maximum along one axis.
#pragma once

#include <whorl/kernels/table.h>

#include <limits>

namespace whorl::kernels::reduce {

enum class Kind : std::uint8_t { sum, maximum };

/// Reads x as (outer, length, inner), and writes `scale` times the result as (outer, inner). A maximum keeps NaN. On a
/// GPU, x and y may each be float32 or bfloat16.
struct Along {
  static constexpr std::string_view name = "reduce";
  Kind kind = Kind::sum;
  Index length = 1;
  Index inner = 1;
  double scale = 1;
  View x;
  Output y;

  auto operands() { return std::tie(x, y); }
  constexpr const View& subject() const { return x; }
  constexpr const Output& total() const { return y; }
  std::vector<double> constants() const { return {scale}; }

  /// Returns what the reduction of no values gives.
  constexpr float neutral() const { return kind == Kind::sum ? 0 : -std::numeric_limits<float>::infinity(); }
  constexpr double combine(double a, double b) const {
    if (kind == Kind::sum) return a + b;
    return a > b || a != a ? a : b;
  }
};

}  // namespace whorl::kernels::reduce
