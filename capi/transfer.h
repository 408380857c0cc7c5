// Moving one frame between a caller's array and a tensor. A single pass changes the order, the type and the units.
#pragma once

#include <whorl/core/shape.h>
#include <whorl/kernels/host_device.h>

#include <cfloat>
#include <cmath>

namespace whorl::capi {

/// The arguments of one transfer. All pointers must be to memory of the same device.
struct Transfer {
  /// How a channel is normalised.
  struct Scale {
    double offset = 0;
    double scale = 1;
    double inverse = 1;
    double lowest = -FLT_MAX;  ///< Writing a physical value beyond these is a fault.
    double highest = FLT_MAX;
    float high = 0;  ///< The offset is the sum of these two.
    float low = 0;
    alignas(double) float gain = 1;  ///< The inverse, or 0 if that is no normal float.
  };
  static constexpr Index no_fault = -1;

  bool to_tensor = true;  ///< True from the array to the tensor, and false for the reverse.
  Shape shape;
  void* array = nullptr;
  bool is_double = false;
  Shape strides;
  float* tensor = nullptr;
  Index pitch = 0;  ///< The tensor's channels, of which the frame may be only some.
  const Scale* scales = nullptr;
  const float* profile = nullptr;  ///< Optional.
  Shape profile_shape;
  /// An optional dense mask. Reading the array sets it to 0 where a value is not finite, and to 1 elsewhere. Writing
  /// the array gives NaN where it is 0.
  float* mask = nullptr;
  Index* fault = nullptr;  ///< Receives the index of some value that is out of range, if there is one.

  /// Moves the channels of one cell. Returns the index of a value that is out of range, or `no_fault`.
  template <class Value>
  WHORL_HOST_DEVICE Index move_cell(Index n, Index z, Index y, Index x) const {
    const Index cell = ((n * shape.d + z) * shape.h + y) * shape.w + x;
    Value* in_array = static_cast<Value*>(array) + n * strides.n + z * strides.d + y * strides.h + x * strides.w;
    const Index first_mean =
        profile_shape.offset(0, profile_shape.d > 1 ? z : 0, profile_shape.h > 1 ? y : 0, profile_shape.w > 1 ? x : 0);
    Index faulty = no_fault;
    for (Index c = 0; c < shape.c; ++c) {
      const float mean = profile != nullptr ? profile[first_mean + c] : 0;
      float* valid = mask != nullptr ? &mask[cell * shape.c + c] : nullptr;
      float& in_tensor = tensor[cell * pitch + c];
      const bool fits = to_tensor ? normalize(in_array[c * strides.c], scales[c], mean, valid, in_tensor)
                                  : denormalize(in_tensor, scales[c], mean, valid, in_array[c * strides.c]);
      if (!fits) faulty = cell * shape.c + c;
    }
    return faulty;
  }

 private:
  /// Returns false for NaN too.
  static WHORL_HOST_DEVICE bool fits_float(double value) { return fabs(value) <= FLT_MAX; }

  // Rounding to float comes after normalising, or small fluctuations about a large mean would be lost.
  static WHORL_HOST_DEVICE double scaled(double physical, const Scale& scale) {
    return (physical - scale.offset) * scale.inverse;
  }
  /// Floats are scaled as the file reader scales them, so that the results equal those of the commands bit for bit.
  static WHORL_HOST_DEVICE double scaled(float physical, const Scale& scale) {
    const float value = (physical - scale.high) - scale.low;
    return scale.gain != 0 && fabsf(value) <= FLT_MAX ? value * scale.gain
                                                      : scaled(static_cast<double>(physical), scale);
  }

  template <class Value>
  static WHORL_HOST_DEVICE bool normalize(Value physical, const Scale& scale, float mean, float* valid, float& stored) {
    const double value = scaled(physical, scale);
    const bool fits = fits_float(physical) && fits_float(value);
    stored = fits ? static_cast<float>(value) - mean : 0;
    if (valid == nullptr) return fits;
    const bool is_finite = fabs(physical) <= DBL_MAX;
    *valid = is_finite ? 1 : 0;
    return fits || !is_finite;
  }

  template <class Value>
  static WHORL_HOST_DEVICE bool denormalize(float stored, const Scale& scale, float mean, const float* valid,
                                            Value& physical) {
    const double value = (stored + mean) * scale.scale + scale.offset;
    physical = valid != nullptr && *valid == 0 ? NAN : static_cast<Value>(value);
    return value >= scale.lowest && value <= scale.highest;
  }
};

void run_on_host(const Transfer& transfer);

}  // namespace whorl::capi
