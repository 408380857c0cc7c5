// Activation functions on CPU SIMD vectors. cpu/simd-inl.h explains the include guard.

#if defined(WHORL_KERNELS_ACTIVATION_FUNCTIONS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef WHORL_KERNELS_ACTIVATION_FUNCTIONS_INL_H
#undef WHORL_KERNELS_ACTIVATION_FUNCTIONS_INL_H
#else
#define WHORL_KERNELS_ACTIVATION_FUNCTIONS_INL_H
#endif

#include <whorl/kernels/activation/op.h>
#include <whorl/kernels/cpu/simd-inl.h>

#include <hwy/contrib/math/math-inl.h>

#include <numbers>

HWY_BEFORE_NAMESPACE();
namespace whorl::kernels::HWY_NAMESPACE {

HWY_INLINE Vector leaky(Vector x, float slope) {
  return slope <= 1 ? hn::Max(x * splat(slope), x) : hn::Min(x * splat(slope), x);
}

/// `x` may be the activation's input or its output, since the two have the same sign.
HWY_INLINE Vector leaky_derivative(Vector x, float slope) {
  return hn::IfThenElse(x > splat(0), splat(1), splat(slope));
}

/// Highway's Tanh turns NaN into a number, which would hide a diverged run.
HWY_INLINE Vector keep_nan(Vector x, Vector result) { return hn::IfThenElse(hn::IsNaN(x), x, result); }

/// Returns 2 ^ power + addend within 2e-7, for a power from -125 to 125. It takes half the instructions of Highway's
/// Exp, which covers all of float32's range.
HWY_INLINE Vector exp2_plus(Vector power, Vector addend) {
  constexpr hn::RebindToSigned<hn::ScalableTag<float>> integers;
  // power = whole + rest. Adding 1.5 * 2 ^ 23 rounds to a whole number, and leaves that in the low bits.
  const Vector shifted = power + splat(0x1.8p23F + 127);
  const Vector rest = power - (shifted - splat(0x1.8p23F + 127));
  const Vector two_to_whole = hn::BitCast(floats, hn::ShiftLeft<23>(hn::BitCast(integers, shifted)));
  Vector two_to_rest = splat(1.3264727e-3F);  // a minimax polynomial on [-1/2, 1/2]
  // NOLINTNEXTLINE(modernize-use-std-numbers): the fit is near ln 2, but better than it
  for (const float factor : {9.6715129e-3F, 5.5507336e-2F, 2.4022242e-1F, 6.9314698e-1F, 1.F})
    two_to_rest = hn::MulAdd(two_to_rest, rest, splat(factor));
  return hn::MulAdd(two_to_whole, two_to_rest, addend);
}

/// Returns 1 / (1 + exp(-x)), without propagating NaN. Fused convolutions call this for every value that they read.
HWY_INLINE Vector logistic(Vector x) {
  const Vector power = hn::Min(hn::Max(x * splat(-std::numbers::log2e_v<float>), splat(-125)), splat(125));
  return splat(1) / exp2_plus(power, splat(1));
}

/// Returns exp(x) for an x that is at most about 0. Below 2 ^ -80 it gives 0, so that products with it stay normal.
HWY_INLINE Vector exp_of_negative(Vector x) {
  const Vector power = x * splat(std::numbers::log2e_v<float>);
  const auto is_tiny = power < splat(-80);
  return hn::IfThenZeroElse(is_tiny, exp2_plus(hn::IfThenZeroElse(is_tiny, power), splat(0)));
}

HWY_INLINE Vector silu(Vector x) { return x * logistic(x); }

HWY_INLINE Vector silu_derivative(Vector x) {
  const Vector s = logistic(x);
  return s * hn::MulAdd(x, splat(1) - s, splat(1));
}

/// Calls `use(f)`, where `f` applies the activation to a vector. This keeps the switch out of the caller's loop.
template <class Use>
void with_function(activation::Function function, const Use& use) {
  using activation::Kind;
  switch (function.kind) {
    case Kind::relu: use([](Vector x) HWY_ATTR { return hn::IfThenZeroElse(x < splat(0), x); }); break;
    case Kind::leaky_relu: use([=](Vector x) HWY_ATTR { return leaky(x, function.slope); }); break;
    case Kind::silu: use([](Vector x) HWY_ATTR { return silu(x); }); break;
    case Kind::tanh: use([](Vector x) HWY_ATTR { return keep_nan(x, hn::Tanh(floats, x)); }); break;
    case Kind::sigmoid: use([](Vector x) HWY_ATTR { return keep_nan(x, logistic(x)); }); break;
  }
}

/// Calls `use(f)`, where `f` maps the values that the forward pass saved to the activation's derivative.
template <class Use>
void with_derivative(activation::Function function, const Use& use) {
  using activation::Kind;
  const float slope = function.kind == Kind::relu ? 0 : function.slope;
  switch (function.kind) {
    case Kind::relu:
    case Kind::leaky_relu: use([=](Vector y) HWY_ATTR { return leaky_derivative(y, slope); }); break;
    case Kind::silu: use([](Vector x) HWY_ATTR { return silu_derivative(x); }); break;
    case Kind::tanh: use([](Vector y) HWY_ATTR { return hn::NegMulAdd(y, y, splat(1)); }); break;
    case Kind::sigmoid: use([](Vector y) HWY_ATTR { return y * (splat(1) - y); }); break;
  }
}

}  // namespace whorl::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
