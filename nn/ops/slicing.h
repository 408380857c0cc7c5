// Slices, joins and permutations along any axis. Each copies its values.
#pragma once

#include <whorl/core/tensor.h>
#include <whorl/nn/ops/axes.h>

#include <vector>

namespace whorl::nn {

/// Returns `count` indices along an axis, from `first` on and `step` apart.
Tensor narrow(const Tensor& x, Axis axis, Index first, Index count, Index step = 1);

/// Cuts x into parts of these lengths, which must add up to the axis's.
std::vector<Tensor> split(const Tensor& x, const std::vector<Index>& lengths, Axis axis = Axis::c);

/// Cuts x into equal parts: `const auto [mean, log_variance] = chunk<2>(x)`.
template <std::size_t Parts>
std::array<Tensor, Parts> chunk(const Tensor& x, Axis axis = Axis::c) {
  const Index length = x.shape().sizes()[static_cast<int>(axis)] / static_cast<Index>(Parts);
  std::array<Tensor, Parts> parts;
  std::ranges::copy(split(x, std::vector<Index>(Parts, length), axis), parts.begin());
  return parts;
}

/// Joins tensors that differ only along this axis.
Tensor cat(const std::vector<Tensor>& parts, Axis axis = Axis::c);

/// Exchanges two axes.
Tensor transpose(const Tensor& x, Axis a, Axis b);

/// Moves channels into blocks of `factor` cells, in PyTorch's order. A plane takes `cube(2, factor)`.
Tensor pixel_shuffle(const Tensor& x, const Extent& factor);
Tensor pixel_unshuffle(const Tensor& x, const Extent& factor);

}  // namespace whorl::nn
