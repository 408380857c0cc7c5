// Elementwise arithmetic on tensors of the same shape. The output may alias an input.
#pragma once

#include <whorl/kernels/table.h>

namespace whorl::kernels::arithmetic {

enum class Operation : std::uint8_t { add, multiply };

/// y = a + b, or y = a * b
struct Combine {
  static constexpr std::string_view name = "arithmetic.combine";
  Operation operation = Operation::add;
  View a;
  View b;
  Output y;

  auto operands() { return std::tie(a, b, y); }
  constexpr const View& subject() const { return y; }
};

/// y = factor * x
struct Scale {
  static constexpr std::string_view name = "arithmetic.scale";
  View x;
  float factor = 1;
  Output y;

  auto operands() { return std::tie(x, y); }
  constexpr const View& subject() const { return y; }
  std::vector<double> constants() const { return {factor}; }
};

/// Converts between float32 and bfloat16, on a GPU.
struct Cast {
  static constexpr std::string_view name = "arithmetic.cast";
  View x;
  Output y;

  auto operands() { return std::tie(x, y); }
  constexpr const View& subject() const { return y; }
};

/// y = value, or y += value
struct Fill {
  static constexpr std::string_view name = "arithmetic.fill";
  float value = 0;
  Output y;

  auto operands() { return std::tie(y); }
  constexpr const View& subject() const { return y; }
  std::vector<double> constants() const { return {value}; }
};

}  // namespace whorl::kernels::arithmetic
