// Padding a field so that strides and pooling windows cover all of it.
#pragma once

#include <whorl/nn/ops/resize.h>

namespace whorl::nn {

/// Pads the end of each axis to a multiple of `multiple`, by repeating the edge.
inline Tensor pad_to_multiple(const Tensor& x, const Extent& multiple) {
  const Extent size = extent_of(x);
  return pad(x, {.after = each_axis([&](int axis) { return round_up(size[axis], multiple[axis]) - size[axis]; })},
             {Boundary::replicate, Boundary::replicate, Boundary::replicate});
}

}  // namespace whorl::nn
