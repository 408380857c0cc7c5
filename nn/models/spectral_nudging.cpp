#include <fmt/format.h>
#include <whorl/io/select/subsample.h>
#include <whorl/nn/models/projection.h>
#include <whorl/nn/models/spectral_nudging.h>
#include <whorl/nn/ops/arithmetic.h>
#include <whorl/nn/ops/elementwise.h>
#include <whorl/nn/ops/layout.h>
#include <whorl/nn/ops/reduce.h>
#include <whorl/nn/ops/slicing.h>
#include <whorl/nn/ops/spectral.h>

#include <cmath>

namespace whorl::nn {
namespace {

constexpr Index band_count = 16;

/// The first six bands are single shells, and each later one is a quarter wider than the one before.
Index band_of(double wavenumber) {
  const double place = wavenumber < 6 ? wavenumber : 6 + std::log(wavenumber / 6) / std::log(1.25);
  return std::min<Index>(std::llround(place), band_count) - 1;
}

}  // namespace

SpectralNudging::SpectralNudging(const Architecture& architecture)
    : rate_(static_cast<float>(architecture.nudging)),
      grid_(architecture.dense_field),
      bands_(declare("bands", {.shape = {.w = volume(grid_), .c = band_count}, .stored_axes = 3, .learned = false})),
      energies_(declare("energies",
                        {.shape = {.w = band_count, .c = architecture.channels}, .stored_axes = 3, .learned = false})) {
  for (int axis = 3 - architecture.dimensions; axis < 3; ++axis) {
    hartley_.push_back(&declare(fmt::format("hartley.{}", hartley_.size()),
                                {.shape = {.n = grid_[axis], .c = grid_[axis]}, .stored_axes = 2, .learned = false}));
  }
}

void SpectralNudging::set_units(const io::Dataset& data, const io::Normalization& normalization) const {
  const NoGradient no_gradient;
  for (const Variable* matrix : hartley_) matrix->assign(hartley_matrix(matrix->shape.n));
  std::vector<float> bands(bands_.shape.size());
  for (Index mode = 1; mode < volume(grid_); ++mode) {
    const Extent place{mode / grid_[2] / grid_[1], mode / grid_[2] % grid_[1], mode % grid_[2]};
    const auto waves = [&](int axis) {  // in the length of the longest axis
      return static_cast<double>(std::min(place[axis], grid_[axis] - place[axis]) * std::ranges::max(grid_)) /
             static_cast<double>(grid_[axis]);
    };
    bands[mode * band_count + band_of(std::hypot(waves(0), waves(1), waves(2)))] = 1;
  }
  bands_.assign(bands);

  const Shape shape = Shape::of(1, grid_, energies_.shape.c);
  const Index count = std::min<Index>(data.size(), 128);
  std::vector<float> values(shape.size());
  Tensor total = Tensor::zeros(energies_.shape, energies_.value.device());
  for (Index i = 0; i < count; ++i) {
    data.read(io::stratified_sample(data.size(), i, count), {.size = grid_}, normalization, values.data());
    total = total + energies_of(transformed(Tensor::from_values(shape, values, total.device())));
  }
  energies_.assign((total / static_cast<float>(count)).values());
}

Tensor SpectralNudging::transformed(Tensor field) const {
  for (int axis = 3 - static_cast<int>(hartley_.size()); const Variable* matrix : hartley_)
    field = multiply_along(matrix->value, field, axis++);
  return field;
}

Tensor SpectralNudging::energies_of(const Tensor& modes) const {
  const Shape rows{.n = modes.shape().n, .w = volume(grid_), .c = modes.shape().c};
  const Tensor by_channel = transpose(reshape(square(modes), rows), Axis::w, Axis::c);
  return transpose(bmm(by_channel, expand(bands_.value, bands_.shape.with_samples(rows.n))), Axis::w, Axis::c);
}

Tensor SpectralNudging::forward(const Tensor& x) {
  const NoGradient no_gradient;
  const Tensor modes = transformed(x);
  const Tensor energies = energies_of(modes);
  // A band that is nearly empty grows at most twofold in a step.
  const Tensor growth =
      fuse([&] { return clamp(sqrt(1 - rate_ + rate_ * energies_.value / (energies + 1e-30F)), 0, 2) - 1; });
  const Tensor of_modes = bmm(expand(bands_.value, bands_.shape.with_samples(x.shape().n)), growth);
  return transformed(modes * reshape(of_modes, x.shape()));
}

}  // namespace whorl::nn
