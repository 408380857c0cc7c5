// A Stage's norm and activation on the device, for the kernels that run one and the convolutions that take one in.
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

  /// `load` picks this thread's share out of one float a channel.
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

  // An explicit fmaf, so that every kernel puts a value on the same side of the kink.
  __device__ float z(const A::Values& x, int k) const { return fmaf(x[k], gain[k], shift[k]); }

  __device__ A::Values activate(const A::Values& x, float slope) const {
    return A::each([&](int k) { return leaky(z(x, k), slope); });
  }

  __device__ A::Values pass_back(const A::Values& x, const A::Values& dy, float slope) const {
    return A::each([&](int k) { return dy[k] * leaky_derivative(z(x, k), slope); });
  }

  A::Values gain;
  A::Values shift{};
};

/// The channels' means, or zeros without a norm.
template <class A>
__device__ A::Values means_of(const Stage& stage, Index channel) {
  return stage.statistics.present() ? norm::row_of<A>(stage.statistics, 0, 0, channel) : typename A::Values{};
}

}  // namespace whorl::kernels::fused
