#pragma once

#include <whorl/capi/array.h>
#include <whorl/capi/transfer.h>
#include <whorl/core/tensor.h>
#include <whorl/io/select/normalization.h>

#include <optional>

namespace whorl::capi {

/// Turns a caller's arrays in physical units into a model's tensors, and back. An array is converted where it lies, so
/// only float32 travels between the host and a GPU.
class Converter {
 public:
  struct Input {
    Tensor values;  ///< The frames side by side in the channels.
    Tensor mask;    ///< If one was asked for: 0 where the last frame is not finite, and otherwise 1.
  };

  /// For a model on `device`.
  Converter(const io::Normalization& normalization, Index channels, Device device);

  /// Unless it `masks` them, it refuses values that are not finite.
  Input read(const Array& array, bool masks = false) const;

  /// Fills one frame, with NaN where a mask is 0. Refuses values that have overflowed.
  void write(const Tensor& values, const Array& array, Index frame = 0, const Tensor& mask = {}) const;

 private:
  struct Tables {
    Tensor scales;
    Tensor profile;
  };

  Device device_of(const Array& array) const;
  /// Waits for it. Returns the place of a faulty value, in the caller's axes.
  std::optional<std::string> move(bool inwards, const Array& array, Index frame, const Tensor& values,
                                  const Tensor& mask) const;

  Device device_;
  Shape profile_shape_;
  Tables on_host_;
  Tables on_device_;
};

}  // namespace whorl::capi
