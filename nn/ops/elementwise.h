// Elementwise arithmetic and functions, with PyTorch's names and meanings. An axis of length 1 is broadcast.
#pragma once

#include <whorl/core/tensor.h>

#include <functional>
#include <type_traits>

namespace whorl {

/// An argument that may be a tensor or a number. At least one of an op's arguments must be a tensor.
struct Operand {
  Operand(Tensor tensor) : tensor(std::move(tensor)), is_number(false) {}  // NOLINT(google-explicit-constructor)
  template <class Number>
    requires std::is_arithmetic_v<Number>
  Operand(Number number) : number(static_cast<float>(number)) {}  // NOLINT(google-explicit-constructor)

  Tensor tensor;
  float number = 0;
  bool is_number = true;
};

Tensor operator+(const Operand& a, const Operand& b);
Tensor operator-(const Operand& a, const Operand& b);
Tensor operator*(const Operand& a, const Operand& b);
Tensor operator/(const Operand& a, const Operand& b);
Tensor operator-(const Tensor& x);

// A comparison gives 1 where it holds and 0 elsewhere, and has no gradient.
Tensor operator<(const Operand& a, const Operand& b);
Tensor operator<=(const Operand& a, const Operand& b);
Tensor operator>(const Operand& a, const Operand& b);
Tensor operator>=(const Operand& a, const Operand& b);

namespace nn {

Tensor eq(const Operand& a, const Operand& b);
Tensor ne(const Operand& a, const Operand& b);
/// Returns `a` where the condition is not 0, and `b` elsewhere.
Tensor where(const Tensor& condition, const Operand& a, const Operand& b);
Tensor minimum(const Operand& a, const Operand& b);
Tensor maximum(const Operand& a, const Operand& b);
Tensor clamp(const Tensor& x, const Operand& lowest, const Operand& highest);

Tensor abs(const Tensor& x);
Tensor square(const Tensor& x);
Tensor sqrt(const Tensor& x);
Tensor rsqrt(const Tensor& x);
Tensor pow(const Operand& base, const Operand& exponent);
Tensor exp(const Tensor& x);
Tensor log(const Tensor& x);
Tensor log1p(const Tensor& x);
Tensor sin(const Tensor& x);
Tensor cos(const Tensor& x);
Tensor erf(const Tensor& x);
Tensor softplus(const Tensor& x);
Tensor gelu(const Tensor& x);

/// Rounds halves to even. No gradient flows back.
Tensor round(const Tensor& x);
/// Rounds, but passes the gradient straight through, as a learned quantiser needs.
Tensor round_straight_through(const Tensor& x);
/// Returns the same values, without a gradient.
Tensor detach(const Tensor& x);

/// Returns `chain()`, computing all its elementwise ops in one pass over memory, and their gradients in another:
///
///   fuse([&] { return mean + exp(0.5F * log_variance) * noise; })
///
/// Other ops may be called inside it, but not on a tensor that its elementwise ops have made.
Tensor fuse(const std::function<Tensor()>& chain);

}  // namespace nn
}  // namespace whorl
