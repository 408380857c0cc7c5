// What each primitive computes, for one value.
#pragma once

#include <whorl/kernels/elementwise/op.h>
#include <whorl/kernels/host_device.h>

#include <cmath>
#include <numbers>

namespace whorl::kernels::elementwise {

/// Returns sin(x + quarters * pi / 2). CUDA's own sine keeps a table in local memory, which would slow every program.
template <class T>
WHORL_HOST_DEVICE T sine(T x, int quarters) {
#ifdef __CUDA_ARCH__
  const double half_turns = x * std::numbers::inv_pi + 0.5 * quarters;
  return sinpif(static_cast<float>(half_turns - 2 * rint(half_turns / 2)));
#else
  return quarters == 0 ? std::sin(x) : std::cos(x);
#endif
}

/// Calls `use(f)`, where `f(a, b, c)` computes the primitive. This keeps the switch out of the caller's loop.
template <class T, class Use>
WHORL_HOST_DEVICE void with_primitive(Op op, const Use& use) {
  switch (op) {
    case Op::abs: return use([](T a, T, T) { return std::abs(a); });
    case Op::round: return use([](T a, T, T) { return std::rint(a); });
    case Op::sqrt: return use([](T a, T, T) { return std::sqrt(a); });
    case Op::exp: return use([](T a, T, T) { return std::exp(a); });
    case Op::log: return use([](T a, T, T) { return std::log(a); });
    case Op::log1p: return use([](T a, T, T) { return std::log1p(a); });
    case Op::sin: return use([](T a, T, T) { return sine(a, 0); });
    case Op::cos: return use([](T a, T, T) { return sine(a, 1); });
    case Op::tanh: return use([](T a, T, T) { return std::tanh(a); });
    case Op::sigmoid: return use([](T a, T, T) { return 1 / (1 + std::exp(-a)); });
    case Op::erf: return use([](T a, T, T) { return std::erf(a); });
    case Op::add: return use([](T a, T b, T) { return a + b; });
    case Op::subtract: return use([](T a, T b, T) { return a - b; });
    case Op::multiply: return use([](T a, T b, T) { return a * b; });
    case Op::divide: return use([](T a, T b, T) { return a / b; });
    case Op::pow: return use([](T a, T b, T) { return std::pow(a, b); });
    case Op::less: return use([](T a, T b, T) { return T(a < b); });
    case Op::less_equal: return use([](T a, T b, T) { return T(a <= b); });
    case Op::equal: return use([](T a, T b, T) { return T(a == b); });
    case Op::where: return use([](T a, T b, T c) { return a != 0 ? b : c; });
    default: return use([](T a, T, T) { return a; });
  }
}

}  // namespace whorl::kernels::elementwise
