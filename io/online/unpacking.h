// Splits a solver's tensor into samples.
#pragma once

#include <whorl/io/online/sample.h>
#include <whorl/io/store/wire_tensor.h>

namespace whorl::io {

struct Unpacked {
  SampleShape shape;
  std::vector<Sample> samples;
};

/// Returns the space letters among `axes` in the order z, y, x, to which all samples are transposed. SmartRedis sends a
/// Fortran array as xyz and HDF5 shows the same array as zyx, so the common order lets one model serve both.
std::string sample_axes(std::string axes);

/// Returns a tensor's samples. Throws an InputError unless `axes`, as in `Selection::axes`, fits the tensor.
Unpacked unpack(const WireTensor& tensor, const std::string& axes);

}  // namespace whorl::io
