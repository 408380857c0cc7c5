// A streamed sample in memory, and its shape.
#pragma once

#include <whorl/core/shape.h>

#include <memory>
#include <string>
#include <vector>

namespace whorl::io {

/// Physical values, one channel after another.
using Sample = std::shared_ptr<const std::vector<float>>;

/// What all samples of a stream have in common.
struct SampleShape {
  Extent extent{1, 1, 1};
  Index channels = 0;

  Index values() const { return volume(extent) * channels; }
  bool operator==(const SampleShape&) const = default;
};

}  // namespace whorl::io
