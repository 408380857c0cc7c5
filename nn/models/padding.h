#pragma once

#include <whorl/nn/ops/resize.h>

namespace whorl::nn {

/// Repeats the far edges, so that a stride or a pooling window of this size leaves no cell out.
inline Tensor pad_to_multiple(const Tensor& x, const Extent& multiple) {
  const Extent size = extent_of(x);
  return pad(x, {.after = each_axis([&](int axis) { return round_up(size[axis], multiple[axis]) - size[axis]; })},
             {Boundary::replicate, Boundary::replicate, Boundary::replicate});
}

}  // namespace whorl::nn
