#include <fmt/format.h>
#include <whorl/io/select/space_axes.h>
#include <whorl/io/select/statistics.h>
#include <whorl/nn/models/projection.h>
#include <whorl/nn/ops/elementwise.h>
#include <whorl/nn/ops/layout.h>
#include <whorl/nn/ops/reduce.h>
#include <whorl/nn/ops/slicing.h>
#include <whorl/nn/ops/spectral.h>

#include <cmath>
#include <numbers>

namespace whorl::nn {
namespace {

/// Returns the waves along an axis of a Fourier coefficient. The shortest wave of an even length has no derivative.
double waves_at(Index index, Index length) {
  if (2 * index == length) return 0;
  return static_cast<double>(2 * index < length ? index : index - length);
}

double angle_of(Index turns, Index length) {
  return 2 * std::numbers::pi * static_cast<double>(turns % length) / static_cast<double>(length);
}

/// Returns the matrix of the spectral derivative for a period of 2 pi, times a factor.
std::vector<float> derivative_matrix(Index length, double factor) {
  std::vector<double> by_distance(length);
  for (Index distance = 0; distance < length; ++distance) {
    for (Index k = 0; k < length; ++k)
      by_distance[distance] -= waves_at(k, length) * std::sin(angle_of(k * distance, length));
  }
  std::vector<float> matrix(length * length);
  for (Index i = 0; i < length * length; ++i)
    matrix[i] = static_cast<float>(factor * by_distance[(i / length + length - i % length) % length] /
                                   static_cast<double>(length));
  return matrix;
}

}  // namespace

std::vector<float> hartley_matrix(Index length) {
  std::vector<float> matrix(length * length);
  for (Index i = 0; i < length * length; ++i) {
    const double angle = angle_of(i / length * (i % length), length);
    matrix[i] = static_cast<float>((std::cos(angle) + std::sin(angle)) / std::sqrt(length));
  }
  return matrix;
}

Projection::Projection(const Architecture& architecture)
    : inverse_laplacian_(declare("inverse_laplacian", {.shape = Shape::of(1, architecture.dense_field, 1),
                                                       .stored_axes = 2 + architecture.dimensions,
                                                       .learned = false})),
      keeps_mean_(declare("keeps_mean", {.shape = {.c = architecture.channels}, .learned = false})) {
  for (int axis = 3 - architecture.dimensions; const Index channel : architecture.velocity) {
    const auto matrix = [&](const char* name) -> const Variable& {
      const Index length = architecture.dense_field[axis];
      return declare(fmt::format("{}.{}", name, axes_.size()),
                     {.shape = {.n = length, .c = length}, .stored_axes = 2, .learned = false});
    };
    axes_.push_back({axis, channel, matrix("divergence"), matrix("gradient"), matrix("hartley")});
    ++axis;
  }
}

void Projection::set_units(const io::Dataset& data, const io::Normalization& normalization) const {
  const Shape& grid = inverse_laplacian_.shape;
  const io::Coordinates positions = io::positions_of(data, 0);
  const auto period_of = [&](int axis) {
    const auto cells = static_cast<double>(positions[axis].size());
    return cells > 1 ? (positions[axis].back() - positions[axis].front()) * cells / (cells - 1) : 1;
  };
  const auto scale_of = [&](Index channel) { return normalization.scale.empty() ? 1 : normalization.scale[channel]; };
  std::vector<double> laplacian(grid.size());
  for (const SpaceAxis& axis : axes_) {
    // Only the ratios of the periods and of the scales matter, and those suit float32.
    const double wavenumber = period_of(2) / period_of(axis.number);
    const double scale = scale_of(axis.channel) / scale_of(axes_.back().channel);
    const Index length = grid.space()[axis.number];
    axis.divergence.assign(derivative_matrix(length, wavenumber * scale));
    axis.gradient.assign(derivative_matrix(length, wavenumber / scale));
    axis.hartley.assign(hartley_matrix(length));
    for (Index cell = 0; cell < grid.size(); ++cell) {
      const Extent place{cell / grid.w / grid.h, cell / grid.w % grid.h, cell % grid.w};
      laplacian[cell] -= std::pow(wavenumber * waves_at(place[axis.number], length), 2);
    }
  }
  std::vector<float> inverse(grid.size());
  std::ranges::transform(laplacian, inverse.begin(), [](double value) { return value != 0 ? 1 / value : 0; });
  inverse_laplacian_.assign(inverse);

  std::vector<io::Moments> means(data.channels().size());
  const auto note_means = [&](Index /*sample*/, const std::vector<io::Moments>& channels) {
    for (std::size_t c = 0; c < means.size(); ++c) means[c].merge({.count = 1, .mean = channels[c].mean});
  };
  const std::vector<io::Moments> all = io::measure(data, {.most_samples = 64, .on_sample = note_means});
  std::vector<float> is_constant(means.size());
  for (std::size_t c = 0; c < means.size(); ++c) is_constant[c] = means[c].std() <= 1e-5 * all[c].std() ? 1 : 0;
  keeps_mean_.assign(is_constant);
}

Tensor Projection::forward(const Tensor& frame, const Tensor& change) {
  const Tensor drift = keeps_mean_.value * mean(change, space_axes);
  const Tensor x = fuse([&] { return frame + change - drift; });
  std::vector<Tensor> channels = split(x, std::vector<Index>(x.shape().c, 1));
  const auto transform = [&](Tensor field) {
    for (const SpaceAxis& axis : axes_) field = multiply_along(axis.hartley.value, field, axis.number);
    return field;
  };
  Tensor divergence;
  for (const SpaceAxis& axis : axes_) {
    const Tensor term = multiply_along(axis.divergence.value, channels[axis.channel], axis.number);
    divergence = divergence.defined() ? divergence + term : term;
  }
  const Tensor potential = transform(transform(divergence) * inverse_laplacian_.value);
  for (const SpaceAxis& axis : axes_)
    channels[axis.channel] = channels[axis.channel] - multiply_along(axis.gradient.value, potential, axis.number);
  return cat(channels);
}

}  // namespace whorl::nn
