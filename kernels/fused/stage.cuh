// A Stage's norm and activation in device code, for the fused kernels and the tensor-core convolutions.
#pragma once

#include <whorl/kernels/fused/op.h>
#include <whorl/kernels/activation/functions.cuh>
#include <whorl/kernels/norm/channels.cuh>

namespace whorl::kernels::fused {

using activation::leaky;
using activation::leaky_derivative;

/// The stage's norm for a few channels: z = x * gain + shift.
template <class A>
struct Affine {
  __device__ Affine(const Stage& stage, Index channel)
      : Affine(stage, [&](const float* by_channel) { return A::Wide::load(by_channel + channel); }) {}

  /// `load` returns this thread's pack from a per-channel array.
  template <std::invocable<const float*> Load>
  __device__ Affine(const Stage& stage, const Load& load) : gain(A::each([](int) { return 1.F; })) {
    if (!stage.statistics.present()) return;
    const auto mean = load(stage.statistics.as());
    const auto reciprocal = load(stage.statistics.as() + stage.statistics.shape.c);
    gain = load(stage.weight.as());
    shift = load(stage.bias.as());
    for (int k = 0; k < A::width; ++k) {
      gain[k] *= reciprocal[k];
      shift[k] = fmaf(-mean[k], gain[k], shift[k]);
    }
  }

  // The fmaf is explicit, so that every kernel rounds alike and agrees on the sign of z.
  __device__ float z(const A::Values& x, int k) const { return fmaf(x[k], gain[k], shift[k]); }

  __device__ A::Values activate(const A::Values& x, float slope) const {
    return A::each([&](int k) { return leaky(z(x, k), slope); });
  }

  __device__ A::Values backprop(const A::Values& x, const A::Values& dy, float slope) const {
    return A::each([&](int k) { return dy[k] * leaky_derivative(z(x, k), slope); });
  }

  A::Values gain;
  A::Values shift{};
};

/// Returns the channels' means, or zeros if the stage has no norm.
template <class A>
__device__ A::Values means_of(const Stage& stage, Index channel) {
  return stage.statistics.present() ? norm::row_of<A>(stage.statistics, 0, 0, channel) : typename A::Values{};
}

}  // namespace whorl::kernels::fused
