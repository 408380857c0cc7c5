// Activation functions and their derivatives in device code.
#pragma once

#include <whorl/kernels/activation/op.h>
#include <whorl/kernels/cuda/access.cuh>

namespace whorl::kernels::activation {

__device__ inline float logistic(float x) { return 1 / (1 + expf(-x)); }

/// Uses fast intrinsics: about 20 correct bits, which is ample for bfloat16, in a quarter of the instructions.
__device__ inline float quick_logistic(float x) {
#ifdef __CUDA_ARCH__
  return __fdividef(1, 1 + __expf(-x));
#else
  return logistic(x);
#endif
}

__device__ inline float quick_silu(float x) { return x * quick_logistic(x); }

__device__ inline float quick_silu_derivative(float x) {
  const float s = quick_logistic(x);
  return s * (1 + x * (1 - s));
}

__device__ inline float leaky(float x, float slope) { return x < 0 ? slope * x : x; }
__device__ inline float leaky_derivative(float x, float slope) { return x > 0 ? 1 : slope; }

template <class A>
__device__ A::Values activate(Function function, const typename A::Values& x) {
  switch (function.kind) {
    case Kind::relu: return A::each([&](int k) { return x[k] < 0 ? 0 : x[k]; });
    case Kind::leaky_relu: return A::each([&](int k) { return leaky(x[k], function.slope); });
    case Kind::silu: return A::each([&](int k) { return x[k] * logistic(x[k]); });
    case Kind::tanh: return A::each([&](int k) { return tanhf(x[k]); });
    case Kind::sigmoid: break;
  }
  return A::each([&](int k) { return logistic(x[k]); });
}

/// Returns dy times the derivative. `saved` is the forward input if the function `needs_input`, and otherwise the
/// output.
template <class A>
__device__ A::Values backprop(Function function, const typename A::Values& saved, const typename A::Values& dy) {
  switch (function.kind) {
    case Kind::relu: return A::each([&](int k) { return dy[k] * leaky_derivative(saved[k], 0); });
    case Kind::leaky_relu: return A::each([&](int k) { return dy[k] * leaky_derivative(saved[k], function.slope); });
    case Kind::silu:
      return A::each([&](int k) { return dy[k] * logistic(saved[k]) * (1 + saved[k] * (1 - logistic(saved[k]))); });
    case Kind::tanh: return A::each([&](int k) { return dy[k] * (1 - saved[k] * saved[k]); });
    case Kind::sigmoid: break;
  }
  return A::each([&](int k) { return dy[k] * saved[k] * (1 - saved[k]); });
}

}  // namespace whorl::kernels::activation
