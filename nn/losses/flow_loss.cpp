#include <whorl/core/check.h>
#include <whorl/io/select/space_axes.h>
#include <whorl/nn/losses/flow_loss.h>
#include <whorl/nn/ops/arithmetic.h>
#include <whorl/nn/ops/conv.h>

#include <cmath>
#include <numeric>

namespace whorl::nn {
namespace {

/// Returns the length for which the mean of (length / spacing)^2 is 1, so that a weight means the same on every grid.
double typical_length(const io::Dataset& data) {
  const io::Coordinates positions = io::positions_of(data, 0);
  double mean = 0;
  for (int axis = 3 - data.dimensions(); axis < 3; ++axis) {
    const std::vector<double> gaps = io::gaps_between(positions[axis]);
    for (const double gap : gaps) mean += 1 / (gap * gap) / static_cast<double>(gaps.size()) / data.dimensions();
  }
  return 1 / std::sqrt(mean);
}

Extent along(int axis, Index length, Index elsewhere) {
  return each_axis([&](int other) { return other == axis ? length : elsewhere; });
}

}  // namespace

FlowLoss::FlowLoss(const io::Dataset& data, Device device, FlowLossOptions options) : options_(std::move(options)) {
  require(!io::has_mixed_units(data),
          "{} has coordinates for only some of the axes {}, and a loss on derivatives needs all or none. Name them "
          "with {}, or add them.",
          data.file_of(0), data.space_letters(), "coords"_option);
  const int dimensions = data.dimensions();
  const Index channels = std::ssize(data.channels());
  const double length = typical_length(data);
  // `inputs` has the channel that each output reads. Central differences have the metric's odd channels.
  const auto derivative = [&](int axis, const std::vector<Index>& inputs, bool central, double factor) -> Derivative {
    const Shape kernel = Shape::of(std::ssize(inputs), along(axis, 3, 1), channels);
    const Shape matrix{.w = Index{2} * dimensions, .c = kernel.n};
    std::vector<float> stencil(kernel.size());
    std::vector<float> per_length(matrix.size());
    for (Index output = 0; output < kernel.n; ++output) {
      stencil[(3 * output + (central ? 0 : 1)) * channels + inputs[output]] = -1;
      stencil[(3 * output + 2) * channels + inputs[output]] = 1;
      per_length[(2 * (axis + dimensions - 3) + (central ? 1 : 0)) * matrix.c + output] =
          static_cast<float>(factor * length);
    }
    return {axis, Tensor::from_values(kernel, stencil, device), Tensor::from_values(matrix, per_length, device)};
  };

  std::vector<Index> all(channels);
  std::iota(all.begin(), all.end(), 0);
  for (int axis = 3 - dimensions; axis < 3 && options_.gradient_weight > 0; ++axis)
    gradient_.push_back(derivative(axis, all, /*central=*/false, 1));
  if (options_.divergence_weight <= 0) return;

  require(options_.geometry.has_velocity(dimensions),
          "{} needs a component of the velocity along each of the axes {}. Name them with {}, as in u:x,v:y,w:z.",
          "divergence-weight"_option, data.space_letters(), "vector"_option);
  // The components were each scaled on their own, and add up only in the same units.
  const auto component = [&](int axis) { return options_.geometry.velocity_along(axis).value_or(0); };
  const std::vector<double>& scales = options_.normalization.scale;
  const auto scale = [&](int axis) { return scales.empty() ? 1 : scales[component(axis)]; };
  double mean_square = 0;
  for (int axis = 3 - dimensions; axis < 3; ++axis) mean_square += scale(axis) * scale(axis) / dimensions;
  for (int axis = 3 - dimensions; axis < 3; ++axis)
    divergence_.push_back(derivative(axis, {component(axis)}, /*central=*/true, scale(axis) / std::sqrt(mean_square)));
}

Tensor FlowLoss::apply(const Derivative& derivative, const Tensor& error, const io::Batch& batch) const {
  const Extent radius = along(derivative.axis, 1, 0);
  ConvGeometry geometry{.padding = {.before = radius, .after = radius}};
  geometry.boundaries[derivative.axis] =
      options_.geometry.periodic[derivative.axis] ? Boundary::periodic : Boundary::replicate;
  const Tensor per_length = matmul(batch.metric.with_partition(nullptr), derivative.per_length);
  return multiply(conv(error, derivative.stencil, geometry), per_length.with_partition(batch.metric.partition()));
}

Tensor FlowLoss::penalty_on(const Tensor& x, const io::Batch& batch, double weight) const {
  const Tensor nothing = x.sibling(x.shape()).with_partition(x.partition());
  fill(nothing, 0);
  return scale(options_.penalty(x, {.target = nothing, .global_values = batch.global_values, .count = batch.count}),
               static_cast<float>(weight));
}

Tensor FlowLoss::operator()(const Tensor& prediction, const io::Batch& batch) const {
  require(batch.metric.defined(), "FlowLoss: the batch has no metric. Ask the loader for one.");
  Tensor loss = options_.penalty(prediction, batch);
  Tensor error = add(cast(prediction, batch.target.dtype()), scale(batch.target, -1));
  if (batch.mask.defined()) error = multiply(error, batch.mask);

  for (const Derivative& derivative : gradient_)
    loss = add(loss, penalty_on(apply(derivative, error, batch), batch, options_.gradient_weight));
  if (divergence_.empty()) return loss;

  Tensor divergence = apply(divergence_.front(), error, batch);
  for (const Derivative& term : std::span(divergence_).subspan(1))
    divergence = add(divergence, apply(term, error, batch));
  // It has one value for each cell, and the penalty divides by the values of all channels.
  return add(loss, penalty_on(divergence, batch, options_.divergence_weight * static_cast<double>(error.shape().c)));
}

}  // namespace whorl::nn
