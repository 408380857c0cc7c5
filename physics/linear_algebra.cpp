#include <whorl/core/random.h>
#include <whorl/physics/linear_algebra.h>

#include <Eigen/Cholesky>
#include <Eigen/Eigenvalues>
#include <Eigen/QR>

namespace whorl::physics {
namespace {

using Eigen::MatrixXd;
using Eigen::MatrixXf;

Eigen::Map<const MatrixXf> as_columns(const Rows& rows) { return {rows.values.data(), rows.length, rows.count()}; }

Rows as_rows(const MatrixXf& columns) {
  return {.length = columns.rows(), .values = {columns.data(), columns.data() + columns.size()}};
}

/// The lower triangle of a times its transpose.
MatrixXf squared(const MatrixXf& a) {
  MatrixXf product = MatrixXf::Zero(a.rows(), a.rows());
  product.selfadjointView<Eigen::Lower>().rankUpdate(a);
  return product;
}

MatrixXf orthonormalized(const MatrixXf& columns) {
  return Eigen::HouseholderQR<MatrixXf>(columns).householderQ() * MatrixXf::Identity(columns.rows(), columns.cols());
}

}  // namespace

Rows leading_modes(const Rows& rows, Index count) {
  MatrixXf data = as_columns(rows);
  const float largest = data.size() > 0 ? data.cwiseAbs().maxCoeff() : 0;
  if (largest == 0) return {.length = rows.length};
  data /= largest;

  // Use Sirovich's method of snapshots if there are fewer rows than columns.
  const bool by_snapshots = rows.count() < rows.length;
  const Eigen::SelfAdjointEigenSolver<MatrixXf> solver(squared(by_snapshots ? MatrixXf(data.transpose()) : data));
  const Eigen::VectorXf& energies = solver.eigenvalues();
  if (by_snapshots) count = std::min<Index>(count, (energies.array() > 1e-6F * energies.maxCoeff()).count());
  MatrixXf modes = solver.eigenvectors().rightCols(std::min(count, rows.length)).rowwise().reverse();
  if (by_snapshots) modes = MatrixXf(data * modes).colwise().normalized();
  return as_rows(modes);
}

Rows iterated_modes(const Rows& rows, Index count, int iterations) {
  MatrixXf data = as_columns(rows);
  const float largest = data.size() > 0 ? data.cwiseAbs().maxCoeff() : 0;
  if (largest == 0 || count == 0) return {.length = rows.length};
  data /= largest;

  const Index width = std::min({count + count / 4 + 8, rows.length, rows.count()});
  const Random random(0);
  MatrixXf mixes =
      MatrixXf::NullaryExpr(rows.count(), width, [&](Index i) { return static_cast<float>(random.uniform(i) - 0.5); });
  MatrixXf basis;
  for (int iteration = 0; iteration < iterations; ++iteration) {
    basis = orthonormalized(data * (iteration > 0 ? orthonormalized(mixes) : mixes));
    mixes = data.transpose() * basis;
  }

  // The energies span twice as many digits as the amplitudes, so they need doubles.
  const MatrixXd wide = mixes.cast<double>();
  const Eigen::SelfAdjointEigenSolver<MatrixXd> solver(wide.transpose() * wide);
  const Eigen::VectorXd& energies = solver.eigenvalues();
  count = std::min<Index>(count, (energies.array() > 1e-13 * energies.maxCoeff()).count());
  return as_rows(basis * MatrixXf(solver.eigenvectors().rightCols(count).rowwise().reverse().cast<float>()));
}

Rows project(const Rows& rows, const Rows& modes) {
  return as_rows(MatrixXf(as_columns(modes).transpose()) * MatrixXf(as_columns(rows)));
}

Rows expand(const Rows& coefficients, const Rows& modes) {
  return as_rows(MatrixXf(as_columns(modes)) * MatrixXf(as_columns(coefficients)));
}

std::vector<double> regress_last_column(const Rows& rows, double ridge) {
  const Index unknowns = rows.length - 1;
  const MatrixXd moments = squared(as_columns(rows)).cast<double>() / static_cast<double>(rows.count());
  MatrixXd normal = moments.topLeftCorner(unknowns, unknowns);
  normal.diagonal() = normal.diagonal() * (1 + 1e-6) + Eigen::VectorXd::Constant(unknowns, ridge);  // float's rounding
  const Eigen::VectorXd weights = normal.ldlt().solve(Eigen::VectorXd(moments.row(unknowns).head(unknowns)));
  return {weights.begin(), weights.end()};
}

std::vector<Rows> ridge_regressions(const Rows& inputs, const Rows& targets, std::span<const double> ridges) {
  const Eigen::VectorXf norms = as_columns(inputs).rowwise().norm();
  const Eigen::VectorXf scales = (norms.array() > 0).select(norms.cwiseInverse(), 0);
  const MatrixXf scaled = scales.asDiagonal() * as_columns(inputs);
  const MatrixXf moments = squared(scaled);
  const MatrixXf products = scaled * MatrixXf(as_columns(targets).transpose());
  std::vector<Rows> solutions;
  for (const double ridge : ridges) {
    MatrixXf normal = moments;
    normal.diagonal().array() += static_cast<float>(ridge);
    solutions.push_back(as_rows((scales.asDiagonal() * normal.llt().solve(products)).transpose()));
  }
  return solutions;
}

}  // namespace whorl::physics
