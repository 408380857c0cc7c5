// The matrices of Winograd's F(m, r), which gives m outputs of an r-tap filter with m + r - 1 products:
//
//   y = transpose(A) * (G w . B x)
//
// Each matrix has a row for each of the interpolation points 0, +-p, ... and infinity. The row for -p is the row for p
// with its odd columns negated, so only the row for p is stored, and the pair shares its arithmetic.
#pragma once

#include <array>

namespace whorl::kernels::implicit_gemm {

template <int Points, int Columns>
struct PointMatrix {
  static constexpr int pairs = Points / 2 - 1;
  using Row = std::array<float, Columns>;

  Row at_zero{};
  std::array<Row, pairs> at_pair{};
  Row at_infinity{};
};

/// Returns the points p. They are exact in binary and spread evenly around 1 on a logarithmic scale, which minimises
/// the rounding error.
template <int Points>
constexpr std::array<double, Points / 2 - 1> positive_points() {
  if constexpr (Points == 4) return {1};
  if constexpr (Points == 6) return {0.625, 1.5};
  if constexpr (Points == 8) return {0.5, 1, 2};
}

/// Returns the coefficients of the polynomial whose roots are all finite points except `left_out`.
template <int Points>
constexpr std::array<double, Points> with_roots_except(double left_out) {
  std::array<double, Points> polynomial{1};
  const auto add_root = [&](double root) {
    if (root == left_out) return;
    for (int i = Points - 1; i >= 0; --i) polynomial[i] = (i > 0 ? polynomial[i - 1] : 0) - root * polynomial[i];
  };
  add_root(0);
  for (const double point : positive_points<Points>()) {
    add_root(point);
    add_root(-point);
  }
  return polynomial;
}

/// Returns B, the input transform.
template <int Points>
constexpr PointMatrix<Points, Points> input_matrix() {
  const auto row_without = [](double point) {
    std::array<float, Points> row{};
    for (int i = 0; i < Points; ++i) row[i] = static_cast<float>(with_roots_except<Points>(point)[i]);
    return row;
  };
  constexpr double no_point = 1000;
  PointMatrix<Points, Points> matrix{.at_zero = row_without(0), .at_infinity = row_without(no_point)};
  for (int pair = 0; pair < matrix.pairs; ++pair) matrix.at_pair[pair] = row_without(positive_points<Points>()[pair]);
  return matrix;
}

/// Returns the powers of each point, which form A. With `divided`, each row is divided by the product of its point's
/// distances to the other points, which gives G.
template <int Points, int Columns>
constexpr PointMatrix<Points, Columns> power_matrix(bool divided) {
  const auto row_at = [divided](double point) {
    double distances = 0;
    for (int i = Points - 1; i >= 0; --i) distances = distances * point + with_roots_except<Points>(point)[i];
    std::array<float, Columns> row{};
    double power = divided ? 1 / distances : 1;
    for (int i = 0; i < Columns; ++i, power *= point) row[i] = static_cast<float>(power);
    return row;
  };
  PointMatrix<Points, Columns> matrix{.at_zero = row_at(0)};
  for (int pair = 0; pair < matrix.pairs; ++pair) matrix.at_pair[pair] = row_at(positive_points<Points>()[pair]);
  matrix.at_infinity.back() = 1;
  return matrix;
}

}  // namespace whorl::kernels::implicit_gemm
