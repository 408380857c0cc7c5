// Converting between an Extent, which always has three axes, and the one to three sizes that a user gives.
#pragma once

#include <whorl/core/shape.h>

#include <algorithm>
#include <span>
#include <vector>

namespace whorl::workflows {

/// Returns the sizes of the last `dimensions` axes.
inline std::vector<Index> space_axes(const Extent& extent, int dimensions) {
  return {extent.end() - dimensions, extent.end()};
}

/// Returns an extent with these sizes last, and 1 along the axes before them.
inline Extent extent_from(std::span<const Index> space_axes) {
  Extent extent{1, 1, 1};
  std::ranges::copy_backward(space_axes, extent.end());
  return extent;
}

}  // namespace whorl::workflows
