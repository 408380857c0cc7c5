#pragma once

#include <whorl/io/online/sample.h>
#include <whorl/io/store/wire_tensor.h>

namespace whorl::io {

struct Unpacked {
  SampleShape shape;
  std::vector<Sample> samples;
};

/// The space letters of a tensor's axes, in the order that its samples have: z, y, x. SmartRedis sends a Fortran array
/// as xyz, and HDF5 shows the same one as zyx. So one model suits both.
std::string sample_axes(std::string axes);

/// The samples in a tensor whose axes have these letters, as in `--axes`. Throws an InputError if they do not fit it.
Unpacked unpack(const WireTensor& tensor, const std::string& axes);

}  // namespace whorl::io
