// A Stage on the device, for the kernels that run one and the convolutions that take one in.
#pragma once

#include <whorl/kernels/fused/op.h>
#include <whorl/kernels/upsample/axis.h>
#include <whorl/kernels/activation/functions.cuh>
#include <whorl/kernels/norm/channels.cuh>

namespace whorl::kernels::fused {

using activation::leaky;
using activation::leaky_derivative;

/// upsample::Axis in 32 bits and without divisions.
class Ruler {
 public:
  /// An output lies `past` of the way from input `below` to the next.
  struct Place {
    int below;
    float past;
  };

  Ruler() = default;
  explicit Ruler(const upsample::Axis& axis)
      : inputs_(static_cast<int>(axis.inputs)),
        outputs_(static_cast<int>(axis.outputs)),
        shift_(static_cast<int>(axis.shift)),
        step_(static_cast<int>(axis.step)),
        per_step_(std::max<Index>(axis.step, 1)),
        unit_(axis.unit),
        per_unit_(axis.interpolates ? 1 / static_cast<float>(axis.unit) : 0) {
    if (axis.step == axis.unit) *this = Ruler(inputs_);
  }

  __device__ Place place(int output) const {
    int below = output * step_ + shift_ > 0 ? output * step_ + shift_ : 0;
    const int past = unit_.peel(below);
    return {.below = below, .past = below + 1 < inputs_ ? static_cast<float>(past) * per_unit_ : 0};
  }

  /// Calls `visit(output, weight)` for the outputs that read an input.
  template <class Visit>
  __device__ void for_each_target(int input, const Visit& visit) const {
    for (int output = input > 1 ? per_step_.quotient((input - 1) * unit_.value() - shift_) : 0; output < outputs_;
         ++output) {
      const auto [below, past] = place(output);
      if (below > input) return;
      if (below == input || (below + 1 == input && past > 0)) visit(output, below == input ? 1 - past : past);
    }
  }

 private:
  explicit Ruler(int size) : inputs_(size), outputs_(size) {}

  int inputs_ = 1;
  int outputs_ = 1;
  int shift_ = 0;
  int step_ = 1;
  cuda::Divisor per_step_;
  cuda::Divisor unit_;
  float per_unit_ = 0;
};

struct DeviceStage : Stage {
  DeviceStage() = default;
  explicit DeviceStage(const Stage& stage) : Stage(stage), result(stage.shape()) {
    for (int axis = 0; axis < 3 && resize == Resize::upsample; ++axis) {
      rulers[axis] = Ruler(upsample::axes(method, cutout, x.shape, result)[axis]);
    }
  }

  /// x at a cell of the up-sampled result. The weights add up to 1, so the norm may as well come after.
  template <class A>
  __device__ A::Values interpolate(const cuda::Cell& cell, Index channel) const {
    const std::array places{rulers[0].place(cell.at[0]), rulers[1].place(cell.at[1]), rulers[2].place(cell.at[2])};
    typename A::Values sums{};
    const auto for_both = [&](int axis, const auto& visit) {
#pragma unroll 1
      for (int next = 0; next <= (places[axis].past > 0 ? 1 : 0); ++next) {
        visit(places[axis].below + next, next == 1 ? places[axis].past : 1 - places[axis].past);
      }
    };
    for_both(0, [&](int z, float weight_z) {
      for_both(1, [&](int y, float weight_y) {
        const Index left = cuda::offset_of({cell.n, {z, y, places[2].below}}, x.shape) + channel;
        const auto a = A::load(x, left);
        const auto b = A::load(x, places[2].past > 0 ? left + x.shape.c : left);
        for (int k = 0; k < A::width; ++k) sums[k] += weight_z * weight_y * (a[k] + places[2].past * (b[k] - a[k]));
      });
    });
    return sums;
  }

  Shape result;
  std::array<Ruler, 3> rulers;
};

/// The stage's norm for a few channels: z = x * gain + shift.
template <class A>
struct Affine {
  __device__ Affine(const Stage& stage, Index channel) : gain(A::each([](int) { return 1.F; })) {
    if (!stage.statistics.present()) return;
    const auto mean = norm::row_of<A>(stage.statistics, 0, 0, channel);
    const auto reciprocal = norm::row_of<A>(stage.statistics, 0, 1, channel);
    gain = A::Wide::load(stage.weight, channel);
    shift = A::Wide::load(stage.bias, channel);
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
