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

  using Ranges = std::vector<std::pair<double, double>>;

  /// `device` is the model's. `ranges` has the physical values that `write_in_range` expects of each channel.
  Converter(const io::Normalization& normalization, Index channels, Device device, const Ranges& ranges = {});

  /// Returns the array as the model's input. Values that are not finite are masked if `masks` is set, or else refused.
  Input read(const Array& array, bool masks = false) const;

  /// Fills one frame of the array, with NaN where the mask is 0. Refuses values that have overflowed.
  void write(const Tensor& values, const Array& array, Index frame = 0, const Tensor& mask = {}) const;
  /// Fills the frame in the same way, and returns the position of a value that is out of its range, if any.
  std::optional<std::string> write_in_range(const Tensor& values, const Array& array, Index frame,
                                            const Tensor& mask) const;

 private:
  struct Tables {
    Tensor scales;
    Tensor profile;
  };

  Device device_of(const Array& array) const;
  /// Converts one frame, and waits for the device. Returns the position of a value that is out of range, if any.
  std::optional<std::string> move(bool to_tensor, const Array& array, Index frame, const Tensor& values,
                                  const Tensor& mask) const;

  Device device_;
  Shape profile_shape_;
  Tables on_host_;
  Tables on_device_;
};

/// Copies a tile into a tensor of whole fields on the same device, where it starts at `origin`.
void paste(const Tensor& tile, const Extent& origin, const Tensor& fields);

}  // namespace whorl::capi
