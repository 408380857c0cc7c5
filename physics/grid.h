// The positions of a field's cells, and which axes are periodic.
#pragma once

#include <whorl/io/select/geometry.h>
#include <whorl/io/select/space_axes.h>

#include <algorithm>
#include <cmath>
#include <numbers>

namespace whorl::physics {

struct Grid {
  io::Coordinates positions;
  io::Geometry geometry;

  Index length(int axis) const { return std::ssize(positions[axis]); }

  /// The result is negative if the positions decrease.
  double mean_spacing(int axis) const {
    return length(axis) < 2
               ? 1
               : (positions[axis].back() - positions[axis].front()) / static_cast<double>(length(axis) - 1);
  }

  /// Allows 2% of variation, since coordinates are often stored with few digits.
  bool is_uniform(int axis) const {
    return std::ranges::all_of(io::gaps_between(positions[axis]),
                               [&](double gap) { return std::abs(gap / mean_spacing(axis) - 1) < 0.02; });
  }

  /// Returns whether a Fourier series describes the fields along the axis.
  bool is_spectral(int axis) const { return geometry.periodic[axis] && is_uniform(axis); }

  /// Returns the wavenumber of one wave that spans the whole axis.
  double first_wavenumber(int axis) const {
    return 2 * std::numbers::pi / (static_cast<double>(length(axis)) * std::abs(mean_spacing(axis)));
  }

  /// Returns the axes that are more than one cell long.
  std::vector<int> axes() const {
    std::vector<int> all{0, 1, 2};
    std::erase_if(all, [&](int axis) { return length(axis) < 2; });
    return all;
  }
};

}  // namespace whorl::physics
