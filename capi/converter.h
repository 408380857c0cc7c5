// Converting between a caller's arrays in physical units and a model's normalised tensors.
#pragma once

#include <whorl/capi/array.h>
#include <whorl/capi/transfer.h>
#include <whorl/core/tensor.h>
#include <whorl/io/select/normalization.h>

#include <optional>

namespace whorl::capi {

/// An array is converted on the device that holds it, so only float32 travels between the host and a GPU.
class Converter {
 public:
  struct Input {
    Tensor values;  ///< The frames, stacked along the channels.
    Tensor mask;    ///< Only if `masks` was set: 0 where the last frame is not finite, and otherwise 1.
  };

  /// `device` is the model's.
  Converter(const io::Normalization& normalization, Index channels, Device device);

  /// Returns the array as the model's input. Values that are not finite are masked if `masks` is set, or else refused.
  Input read(const Array& array, bool masks = false) const;

  /// Fills one frame of the array, with NaN where the mask is 0. Refuses values that have overflowed.
  void write(const Tensor& values, const Array& array, Index frame = 0, const Tensor& mask = {}) const;

 private:
  struct Tables {
    Tensor scales;
    Tensor profile;
  };

  Device device_of(const Array& array) const;
  /// Converts one frame, and waits for the device. Returns the position of a value that float32 cannot hold, if any.
  std::optional<std::string> move(bool to_tensor, const Array& array, Index frame, const Tensor& values,
                                  const Tensor& mask) const;

  Device device_;
  Shape profile_shape_;
  Tables on_host_;
  Tables on_device_;
};

}  // namespace whorl::capi
