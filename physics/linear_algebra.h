// Small dense problems on the host. One thread solves each, so the result does not depend on how a job is spread.
#pragma once

#include <whorl/core/shape.h>

#include <span>
#include <vector>

namespace whorl::physics {

/// A matrix, row by row.
struct Rows {
  Index length = 1;
  std::vector<float> values;

  Index count() const { return std::ssize(values) / length; }
  std::span<float> operator[](Index row) { return std::span(values).subspan(row * length, length); }
  std::span<const float> operator[](Index row) const { return std::span(values).subspan(row * length, length); }
};

/// The orthonormal directions that hold most of the rows' energy, largest first. Fewer than `count`, if the rows span
/// fewer.
Rows leading_modes(const Rows& rows, Index count);

/// Each row's coefficients, and the rows that such coefficients stand for.
Rows project(const Rows& rows, const Rows& modes);
Rows expand(const Rows& coefficients, const Rows& modes);

/// The weights with which the other columns best predict the last. `ridge` is added to the mean square of each.
std::vector<double> regress_last_column(const Rows& rows, double ridge);

}  // namespace whorl::physics
