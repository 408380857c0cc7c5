// The activations on the CPU's vectors. See cpu/simd-inl.h for the guard.

#if defined(WHORL_KERNELS_ACTIVATION_FUNCTIONS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef WHORL_KERNELS_ACTIVATION_FUNCTIONS_INL_H
#undef WHORL_KERNELS_ACTIVATION_FUNCTIONS_INL_H
#else
#define WHORL_KERNELS_ACTIVATION_FUNCTIONS_INL_H
#endif

#include <whorl/kernels/activation/op.h>
#include <whorl/kernels/cpu/simd-inl.h>

#include <hwy/contrib/math/math-inl.h>

HWY_BEFORE_NAMESPACE();
namespace whorl::kernels::HWY_NAMESPACE {

HWY_INLINE Vector leaky(Vector x, float slope) { return hn::IfThenElse(x < splat(0), x * splat(slope), x); }

/// From either the input or the output, which have the same sign.
HWY_INLINE Vector leaky_derivative(Vector x, float slope) {
  return hn::IfThenElse(x > splat(0), splat(1), splat(slope));
}

/// Highway's Exp and Tanh turn NaN into a number, which would hide a diverged run.
HWY_INLINE Vector keep_nan(Vector x, Vector result) { return hn::IfThenElse(hn::IsNaN(x), x, result); }

HWY_INLINE Vector logistic(Vector x) {
  const Vector exponent = hn::Min(hn::Neg(x), splat(87));  // past which Exp overflows
  return keep_nan(x, splat(1) / (splat(1) + hn::Exp(floats, exponent)));
}

/// Calls `use(f)`, where `f` maps a vector, so that the choice is made outside the loop.
template <class Use>
void with_function(activation::Function function, const Use& use) {
  using activation::Kind;
  switch (function.kind) {
    case Kind::relu: use([](Vector x) HWY_ATTR { return hn::IfThenZeroElse(x < splat(0), x); }); break;
    case Kind::leaky_relu: use([=](Vector x) HWY_ATTR { return leaky(x, function.slope); }); break;
    case Kind::silu: use([](Vector x) HWY_ATTR { return x * logistic(x); }); break;
    case Kind::tanh: use([](Vector x) HWY_ATTR { return keep_nan(x, hn::Tanh(floats, x)); }); break;
    case Kind::sigmoid: use([](Vector x) HWY_ATTR { return logistic(x); }); break;
  }
}

/// The same for the derivative, as a function of what forward saved.
template <class Use>
void with_derivative(activation::Function function, const Use& use) {
  using activation::Kind;
  const float slope = function.kind == Kind::relu ? 0 : function.slope;
  switch (function.kind) {
    case Kind::relu:
    case Kind::leaky_relu: use([=](Vector y) HWY_ATTR { return leaky_derivative(y, slope); }); break;
    case Kind::silu:
      use([](Vector x) HWY_ATTR {
        const Vector s = logistic(x);
        return s * hn::MulAdd(x, splat(1) - s, splat(1));
      });
      break;
    case Kind::tanh: use([](Vector y) HWY_ATTR { return hn::NegMulAdd(y, y, splat(1)); }); break;
    case Kind::sigmoid: use([](Vector y) HWY_ATTR { return y * (splat(1) - y); }); break;
  }
}

}  // namespace whorl::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
