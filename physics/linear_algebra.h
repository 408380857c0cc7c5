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

/// Returns nearly the same by subspace iteration (Halko, Martinsson and Tropp, 2011), which is much faster for a few
/// modes of long rows, and finds modes down to a millionth of the first one's amplitude.
Rows iterated_modes(const Rows& rows, Index count, int iterations);

/// Returns each row's coefficients on the modes.
Rows project(const Rows& rows, const Rows& modes);
/// Returns the rows that the coefficients stand for.
Rows expand(const Rows& coefficients, const Rows& modes);

/// Returns the weights that regress the last column on the others. `ridge` is added to each column's mean square.
std::vector<double> regress_last_column(const Rows& rows, double ridge);

/// Returns, for each ridge, the rows whose sums by `expand(inputs, rows)` come nearest to the targets. A ridge is a
/// share of each input's mean square, which is added to that mean square.
std::vector<Rows> ridge_regressions(const Rows& inputs, const Rows& targets, std::span<const double> ridges);

}  // namespace whorl::physics
