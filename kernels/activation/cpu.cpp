#include <whorl/kernels/activation/op.h>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "whorl/kernels/activation/cpu.cpp"
#include <hwy/foreach_target.h>

#include <whorl/kernels/cpu/simd-inl.h>

#include <hwy/contrib/math/math-inl.h>

HWY_BEFORE_NAMESPACE();
namespace whorl::kernels::HWY_NAMESPACE {
namespace {

using activation::Kind;

/// Highway's Exp and Tanh turn NaN into a number, which would hide a diverged run.
HWY_INLINE Vector keep_nan(Vector x, Vector result) { return hn::IfThenElse(hn::IsNaN(x), x, result); }

HWY_INLINE Vector logistic(Vector x) {
  const Vector exponent = hn::Min(hn::Neg(x), splat(87));  // past which Exp overflows
  return keep_nan(x, splat(1) / (splat(1) + hn::Exp(floats, exponent)));
}

void forward(const activation::Forward& args) {
  const auto map = [&](const auto& function) HWY_ATTR {
    parallel_chunks(args.x.size(), [function, x = args.x.as(), y = args.y.as()](Chunk chunk)
                                       HWY_ATTR { chunk.store(function(chunk.load(x)), y); });
  };
  const float slope = args.function.slope;
  switch (args.function.kind) {
    case Kind::relu: map([](Vector x) HWY_ATTR { return hn::IfThenZeroElse(x < splat(0), x); }); break;
    case Kind::leaky_relu:
      map([=](Vector x) HWY_ATTR { return hn::IfThenElse(x < splat(0), x * splat(slope), x); });
      break;
    case Kind::silu: map([](Vector x) HWY_ATTR { return x * logistic(x); }); break;
    case Kind::tanh: map([](Vector x) HWY_ATTR { return keep_nan(x, hn::Tanh(floats, x)); }); break;
    case Kind::sigmoid: map([](Vector x) HWY_ATTR { return logistic(x); }); break;
  }
}

void backward(const activation::Backward& args) {
  const auto chain = [&](const auto& derivative) HWY_ATTR {
    parallel_chunks(args.dy.size(), [derivative, args](Chunk chunk) HWY_ATTR {
      chunk.store(chunk.load(args.dy.as()) * derivative(chunk.load(args.saved.as())), args.dx.as(), args.dx.accumulate);
    });
  };
  const float slope = args.function.kind == Kind::relu ? 0 : args.function.slope;
  switch (args.function.kind) {
    case Kind::relu:
    case Kind::leaky_relu:
      chain([=](Vector y) HWY_ATTR { return hn::IfThenElse(y > splat(0), splat(1), splat(slope)); });
      break;
    case Kind::silu:
      chain([](Vector x) HWY_ATTR {
        const Vector s = logistic(x);
        return s * hn::MulAdd(x, splat(1) - s, splat(1));
      });
      break;
    case Kind::tanh: chain([](Vector y) HWY_ATTR { return hn::NegMulAdd(y, y, splat(1)); }); break;
    case Kind::sigmoid: chain([](Vector y) HWY_ATTR { return y * (splat(1) - y); }); break;
  }
}

}  // namespace
}  // namespace whorl::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace whorl::kernels {
namespace {

WHORL_REGISTER_SIMD(activation::Forward, forward);
WHORL_REGISTER_SIMD(activation::Backward, backward);

}  // namespace
}  // namespace whorl::kernels
#endif
