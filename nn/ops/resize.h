// Ops that change the size of a field. For a plane, give 1 as the depth of a window or factor.
#pragma once

#include <whorl/core/boundary.h>
#include <whorl/core/tensor.h>

namespace whorl::nn {

/// Cells added before and after each axis.
struct Padding {
  Extent before{};
  Extent after{};
};

/// Of the whole field, where x may be one rank's part. Sizes and origins in all ops are those of whole fields.
Extent extent_of(const Tensor& x);

Tensor pad(const Tensor& x, const Padding& padding, const Boundaries& boundaries = {});
Tensor crop(const Tensor& x, const Extent& origin, const Extent& size);

/// Over windows that do not overlap. Cells past the last whole window are left out.
Tensor max_pool(const Tensor& x, const Extent& window);
Tensor average_pool(const Tensor& x, const Extent& window);

Tensor upsample_nearest(const Tensor& x, const Extent& factor);
/// `align_corners` means what it does in PyTorch.
Tensor upsample_linear(const Tensor& x, const Extent& factor, bool align_corners = false);

}  // namespace whorl::nn
