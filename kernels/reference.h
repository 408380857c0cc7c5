// Loops for the reference kernels. Nothing here is shared with the fast paths.
#pragma once

#include <whorl/core/view.h>

#include <algorithm>
#include <span>

namespace whorl::kernels {

inline std::span<double> values(const View& view) {
  return {view.as<double>(), view.data != nullptr ? static_cast<std::size_t>(view.size()) : 0};
}

inline double& at(const View& view, Index sample, const Extent& cell, Index channel) {
  const Shape& s = view.shape;
  return view.as<double>()[channel + s.c * (cell[2] + s.w * (cell[1] + s.h * (cell[0] + s.d * sample)))];
}

/// Zeroes an output unless it accumulates, and returns its values, ready for `+=`.
inline std::span<double> start_sum(const Output& output) {
  if (!output.accumulate) std::ranges::fill(values(output), 0.0);
  return values(output);
}

template <class Visit>
void for_each_cell(const Extent& extent, const Visit& visit) {
  for (Index z = 0; z < extent[0]; ++z) {
    for (Index y = 0; y < extent[1]; ++y) {
      for (Index x = 0; x < extent[2]; ++x) visit(Extent{z, y, x});
    }
  }
}

/// Calls `visit(sample, cell, channel)`.
template <class Visit>
void for_each_value(const Shape& shape, const Visit& visit) {
  for (Index sample = 0; sample < shape.n; ++sample) {
    for_each_cell(shape.space(), [&](const Extent& cell) {
      for (Index channel = 0; channel < shape.c; ++channel) visit(sample, cell, channel);
    });
  }
}

}  // namespace whorl::kernels
