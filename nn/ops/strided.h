// Differentiable copies of strided views, from which slices and permutations are made.
#pragma once

#include <whorl/core/tensor.h>
#include <whorl/kernels/strided/op.h>

namespace whorl::nn {

using StridedLayout = kernels::strided::Layout;

/// Returns the view of a box within an array of this shape, taking every `steps`-th index.
StridedLayout box_in(const Shape& array, const Shape& box, const std::array<Index, 5>& origin,
                     const std::array<Index, 5>& steps = {1, 1, 1, 1, 1});

/// Returns the view that reads an array with these sizes in another order of its axes.
StridedLayout permutation_of(const std::vector<Index>& sizes, const std::vector<int>& order);

/// Returns a view of x as a dense tensor. The caller must have checked that this suits a split domain.
Tensor gather_view(const Tensor& x, const StridedLayout& layout, const Shape& shape);

}  // namespace whorl::nn
