// A function is a primitive of the kernel, or a formula of other functions. Its gradient then follows by itself.
#include <whorl/nn/ops/elementwise.h>
#include <whorl/nn/ops/expression.h>

#include <numbers>

namespace whorl {

using kernels::elementwise::Op;
using nn::apply_primitive;

Tensor operator+(const Operand& a, const Operand& b) { return apply_primitive("+", Op::add, {a, b}); }
Tensor operator-(const Operand& a, const Operand& b) { return apply_primitive("-", Op::subtract, {a, b}); }
Tensor operator*(const Operand& a, const Operand& b) { return apply_primitive("*", Op::multiply, {a, b}); }
Tensor operator/(const Operand& a, const Operand& b) { return apply_primitive("/", Op::divide, {a, b}); }
Tensor operator-(const Tensor& x) { return x * -1; }
Tensor operator<(const Operand& a, const Operand& b) { return apply_primitive("<", Op::less, {a, b}); }
Tensor operator<=(const Operand& a, const Operand& b) { return apply_primitive("<=", Op::less_equal, {a, b}); }
Tensor operator>(const Operand& a, const Operand& b) { return apply_primitive(">", Op::less, {b, a}); }
Tensor operator>=(const Operand& a, const Operand& b) { return apply_primitive(">=", Op::less_equal, {b, a}); }

namespace nn {

Tensor eq(const Operand& a, const Operand& b) { return apply_primitive("eq", Op::equal, {a, b}); }
Tensor abs(const Tensor& x) { return apply_primitive("abs", Op::abs, {x}); }
Tensor sqrt(const Tensor& x) { return apply_primitive("sqrt", Op::sqrt, {x}); }
Tensor exp(const Tensor& x) { return apply_primitive("exp", Op::exp, {x}); }
Tensor log(const Tensor& x) { return apply_primitive("log", Op::log, {x}); }
Tensor log1p(const Tensor& x) { return apply_primitive("log1p", Op::log1p, {x}); }
Tensor sin(const Tensor& x) { return apply_primitive("sin", Op::sin, {x}); }
Tensor cos(const Tensor& x) { return apply_primitive("cos", Op::cos, {x}); }
Tensor erf(const Tensor& x) { return apply_primitive("erf", Op::erf, {x}); }
Tensor round(const Tensor& x) { return apply_primitive("round", Op::round, {x}); }
Tensor detach(const Tensor& x) { return is_fusing() ? apply_primitive("detach", Op::detach, {x}) : x.detached(); }

Tensor where(const Tensor& condition, const Operand& a, const Operand& b) {
  return apply_primitive("where", Op::where, {condition, a, b});
}

Tensor square(const Tensor& x) { return x * x; }

Tensor pow(const Operand& base, const Operand& exponent) {
  if (exponent.is_number && exponent.number == 2) return base * base;
  return apply_primitive("pow", Op::pow, {base, exponent});
}

Tensor ne(const Operand& a, const Operand& b) {
  return fuse([&] { return 1 - eq(a, b); });
}
Tensor rsqrt(const Tensor& x) {
  return fuse([&] { return 1 / sqrt(x); });
}
Tensor round_straight_through(const Tensor& x) {
  return fuse([&] { return round(x) + (x - detach(x)); });
}
Tensor gelu(const Tensor& x) {
  return fuse([&] { return x * (0.5F + 0.5F * erf(x * (1 / std::numbers::sqrt2))); });
}
Tensor softplus(const Tensor& x) {
  return fuse([&] { return maximum(x, 0) + log1p(exp(-abs(x))); });
}

Tensor clamp(const Tensor& x, const Operand& lowest, const Operand& highest) {
  return fuse([&] { return where(x < lowest, lowest, where(x > highest, highest, x)); });
}

// Where neither is less, the mean keeps NaN and shares the gradient between equal values.
Tensor minimum(const Operand& a, const Operand& b) {
  return fuse([&] { return where(a < b, a, where(b < a, b, 0.5F * (a + b))); });
}
Tensor maximum(const Operand& a, const Operand& b) {
  return fuse([&] { return where(a < b, b, where(b < a, a, 0.5F * (a + b))); });
}

}  // namespace nn
}  // namespace whorl
