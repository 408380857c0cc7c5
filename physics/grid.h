#pragma once

#include <whorl/io/select/geometry.h>
#include <whorl/io/select/space_axes.h>

#include <algorithm>
#include <cmath>
#include <numbers>

namespace whorl::physics {

/// Where the cells of some fields lie.
struct Grid {
  io::Coordinates positions;
  io::Geometry geometry;

  Index length(int axis) const { return std::ssize(positions[axis]); }

  /// Negative where the positions fall.
  double mean_spacing(int axis) const {
    return length(axis) < 2
               ? 1
               : (positions[axis].back() - positions[axis].front()) / static_cast<double>(length(axis) - 1);
  }

  /// To the few digits with which coordinates are often stored.
  bool is_uniform(int axis) const {
    return std::ranges::all_of(io::gaps_between(positions[axis]),
                               [&](double gap) { return std::abs(gap / mean_spacing(axis) - 1) < 0.02; });
  }

  /// Whether a Fourier series describes the fields along it.
  bool is_spectral(int axis) const { return geometry.periodic[axis] && is_uniform(axis); }

  /// That of one wave along the whole axis.
  double first_wavenumber(int axis) const {
    return 2 * std::numbers::pi / (static_cast<double>(length(axis)) * std::abs(mean_spacing(axis)));
  }

  /// Those that are more than one cell long.
  std::vector<int> axes() const {
    std::vector<int> all{0, 1, 2};
    std::erase_if(all, [&](int axis) { return length(axis) < 2; });
    return all;
  }
};

}  // namespace whorl::physics
