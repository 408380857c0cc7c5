// Elementwise activation functions.
#pragma once

#include <whorl/kernels/table.h>

namespace whorl::kernels::activation {

enum class Kind : std::uint8_t { relu, leaky_relu, silu, tanh, sigmoid };

struct Function {
  Kind kind = Kind::relu;
  float slope = 0;  ///< The negative slope of leaky_relu. It must be at least 0.

  /// Returns whether the backward pass needs the input. The other derivatives are computed from the output, which the
  /// next layer saves anyway.
  constexpr bool needs_input() const { return kind == Kind::silu; }
};

struct Forward {
  static constexpr std::string_view name = "activation.forward";
  Function function;
  View x;
  View y;

  auto operands() { return std::tie(x, y); }
  constexpr const View& subject() const { return x; }
  std::vector<double> constants() const { return {static_cast<double>(function.kind), function.slope}; }
};

struct Backward {
  static constexpr std::string_view name = "activation.backward";
  Function function;
  View saved;  ///< x if the function needs its input, otherwise y.
  View dy;
  Output dx;

  auto operands() { return std::tie(saved, dy, dx); }
  constexpr const View& subject() const { return dy; }
};

}  // namespace whorl::kernels::activation
