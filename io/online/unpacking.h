#pragma once

#include <whorl/io/online/sample.h>
#include <whorl/io/store/wire_tensor.h>

namespace whorl::io {

struct Unpacked {
  SampleShape shape;
  std::vector<Sample> samples;
};

/// The samples in a tensor whose axes have these letters, as in `--axes`. Throws an InputError if they do not fit it.
Unpacked unpack(const WireTensor& tensor, const std::string& axes);

}  // namespace whorl::io
