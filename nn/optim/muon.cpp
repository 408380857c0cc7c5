#include <whorl/core/check.h>
#include <whorl/kernels/matmul/op.h>
#include <whorl/kernels/optimizer/op.h>
#include <whorl/nn/ops/elementwise.h>
#include <whorl/nn/ops/reduce.h>
#include <whorl/nn/optim/muon.h>

#include <cmath>

namespace whorl::nn {
namespace {

/// Returns a product of matrices that have a row for each cell.
Tensor product(const Tensor& a, bool transposes_a, const Tensor& b, bool transposes_b) {
  Tensor c = a.sibling({.w = transposes_a ? a.shape().c : a.shape().w, .c = transposes_b ? b.shape().w : b.shape().c});
  kernels::run(
      kernels::matmul::Product{.a = a, .transpose_a = transposes_a, .b = b, .transpose_b = transposes_b, .c = c});
  return c;
}

/// Brings the singular values near 1, by five Newton-Schulz steps.
Tensor orthogonalized(const Tensor& matrix) {
  const bool is_wide = matrix.shape().w <= matrix.shape().c;
  Tensor x = matrix * rsqrt(sum(square(matrix)) + 1e-30F);
  for (int step = 0; step < 5; ++step) {
    const Tensor gram = product(x, !is_wide, x, is_wide);
    const Tensor squared = product(gram, false, gram, false);
    const Tensor factor = fuse([&] { return 2.0315F * squared - 4.775F * gram; });
    const Tensor change = is_wide ? product(factor, false, x, false) : product(x, false, factor, false);
    x = fuse([&] { return 3.4445F * x + change; });
  }
  return x;
}

/// Returns the weights' shape as a matrix, if Muon treats them as one.
std::optional<Shape> matrix_of(const Parameters::Entry& entry) {
  const Shape& shape = entry.variable.shape;
  const Shape matrix{.w = shape.n, .c = shape.size() / shape.n};
  const Index side = std::min(matrix.w, matrix.c);
  return side >= 8 && side <= 512 && !entry.name.ends_with("spectral.weight") ? std::optional(matrix) : std::nullopt;
}

}  // namespace

Muon::Muon(const Parameters& parameters, const MuonOptions& options)
    : Optimizer(parameters, options.lr, options.clip, options.groups), options_(options) {
  add_buffer("mean");
  add_buffer("mean_square");
}

void Muon::update(const Slice& slice) {
  require(!is_sharded(), "Muon needs whole matrices, so it cannot go with {}.", "shard-optimizer"_option);
  const NoGradient no_gradient;
  const float decay = slice.weight_decay.value_or(options_.weight_decay);
  const auto kept = static_cast<float>(options_.momentum * options_.momentum);  // Nesterov's momentum
  std::vector<std::pair<Tensor, Tensor>> directions;
  for (const Parameters::Entry& entry : parameters().entries()) {
    const std::optional<Shape> shape = matrix_of(entry);
    if (!shape || entry.offset < slice.first || entry.offset >= slice.first + slice.weights.size()) continue;
    const Tensor gradient = gradients().buffer.alias(*shape, entry.offset);
    const Tensor mean = buffer("mean").alias(*shape, entry.offset - slice.first);
    const Tensor direction = orthogonalized(fuse([&] { return kept * mean + (1 - kept) * gradient; }));
    const Tensor weights = parameters().values().alias(*shape, entry.offset);
    // This gives the r.m.s. size of 0.2 that Adam's steps have.
    const float size = 0.2F * std::sqrt(static_cast<float>(std::max(shape->w, shape->c)));
    directions.emplace_back(gradient, fuse([&] { return size * direction + decay * weights; }));
  }
  kernels::run(kernels::optimizer::Direction{.beta1 = options_.momentum,
                                             .beta2 = options_.beta2,
                                             .weight_decay = decay,
                                             .step = slice.step,
                                             .weights = slice.weights,
                                             .gradients = slice.gradients,
                                             .mean = buffer("mean"),
                                             .mean_square = buffer("mean_square")});
  for (const auto& [gradient, direction] : directions) copy(gradient, direction, gradient.device().stream());
  const Tensor no_velocity = Tensor::zeros(slice.weights.shape, slice.weights.device);
  kernels::run(kernels::optimizer::Sgd{.learning_rate = slice.learning_rate,
                                       .gradients = slice.gradients,
                                       .velocity = no_velocity,
                                       .weights = slice.weights,
                                       .rounded = slice.rounded});
}

}  // namespace whorl::nn
