#include <whorl/kernels/reference.h>
#include <whorl/kernels/rows/op.h>

#include <cmath>
#include <numeric>

namespace whorl::kernels::rows {
namespace {

std::span<double> row_of(const View& view, Index cell) {
  return values(view).subspan(cell * view.shape.c, view.shape.c);
}

double mean_of(std::span<const double> row) {
  return std::reduce(row.begin(), row.end()) / static_cast<double>(row.size());
}

double mean_product(std::span<const double> a, std::span<const double> b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0) / static_cast<double>(a.size());
}

/// Standardises a row in place, and returns the standard deviation.
double standardize(std::span<double> row, double epsilon) {
  const double mean = mean_of(row);
  for (double& value : row) value -= mean;
  const double deviation = std::sqrt(mean_product(row, row) + epsilon);
  for (double& value : row) value /= deviation;
  return deviation;
}

void forward(const Forward& args, const Context& /*context*/) {
  std::ranges::copy(values(args.x), values(args.y).begin());
  for (Index cell = 0; cell < args.x.shape.cells(); ++cell) {
    const std::span<double> y = row_of(args.y, cell);
    if (args.kind == Kind::standardize) {
      standardize(y, args.epsilon);
      continue;
    }
    const double largest = std::ranges::max(y);
    for (double& value : y) value = std::exp(value - largest);
    const double sum = std::reduce(y.begin(), y.end());
    for (double& value : y) value /= sum;
  }
}

void backward(const Backward& args, const Context& /*context*/) {
  start_sum(args.dx);
  for (Index cell = 0; cell < args.dy.shape.cells(); ++cell) {
    const std::span<const double> saved = row_of(args.saved, cell);
    const std::span<const double> dy = row_of(args.dy, cell);
    std::vector<double> y(saved.begin(), saved.end());
    const double deviation = args.kind == Kind::standardize ? standardize(y, args.epsilon) : 1;
    const double along_y = mean_product(dy, y);
    const double mean = mean_of(dy);
    for (std::size_t c = 0; c < y.size(); ++c) {
      row_of(args.dx, cell)[c] += args.kind == Kind::softmax ? y[c] * (dy[c] - along_y * static_cast<double>(y.size()))
                                                             : (dy[c] - mean - y[c] * along_y) / deviation;
    }
  }
}

const Register forward_row(reference(forward));
const Register backward_row(reference(backward));

}  // namespace
}  // namespace whorl::kernels::rows
