// Small dense linear algebra on the host. One thread solves each problem, so results do not depend on the thread count.
#pragma once

#include <whorl/core/shape.h>

#include <span>
#include <vector>

namespace whorl::physics {

/// A row-major matrix whose rows have `length` values.
struct Rows {
  Index length = 1;
  std::vector<float> values;

  Index count() const { return std::ssize(values) / length; }
  std::span<float> operator[](Index row) { return std::span(values).subspan(row * length, length); }
  std::span<const float> operator[](Index row) const { return std::span(values).subspan(row * length, length); }
};

/// Returns the first `count` POD modes (principal directions) of the rows, orthonormal and most energetic first. There
/// are fewer if the rows' rank is lower.
Rows leading_modes(const Rows& rows, Index count);

/// Returns each row's coefficients on the modes.
Rows project(const Rows& rows, const Rows& modes);
/// Returns the rows that the coefficients stand for.
Rows expand(const Rows& coefficients, const Rows& modes);

/// Returns the weights that regress the last column on the others. `ridge` is added to each column's mean square.
std::vector<double> regress_last_column(const Rows& rows, double ridge);

}  // namespace whorl::physics
