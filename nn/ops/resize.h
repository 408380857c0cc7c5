// Ops that change the size of a field. For a plane, give 1 as the depth of a window or factor.
#pragma once

#include <whorl/core/boundary.h>
#include <whorl/core/tensor.h>

namespace whorl::nn {

/// The number of cells to add at the start and at the end of each axis.
struct Padding {
  Extent before{};
  Extent after{};
};

/// Returns the size of the whole field, even if x is one rank's part of it. All ops take sizes and origins in terms of
/// the whole field.
Extent extent_of(const Tensor& x);

Tensor pad(const Tensor& x, const Padding& padding, const Boundaries& boundaries = {});
Tensor crop(const Tensor& x, const Extent& origin, const Extent& size);

/// These pool over windows that do not overlap. Cells past the last whole window are left out.
Tensor max_pool(const Tensor& x, const Extent& window);
Tensor average_pool(const Tensor& x, const Extent& window);

Tensor upsample_nearest(const Tensor& x, const Extent& factor);
/// `align_corners` means what it does in PyTorch.
Tensor upsample_linear(const Tensor& x, const Extent& factor, bool align_corners = false);

}  // namespace whorl::nn
