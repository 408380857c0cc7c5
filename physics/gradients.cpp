#include <whorl/io/select/space_axes.h>
#include <whorl/physics/fourier.h>
#include <whorl/physics/gradients.h>

namespace whorl::physics {
namespace {

struct Stencil {
  std::array<Index, 3> cells;
  std::array<double, 3> weights;
};

/// Returns the finite-difference stencil of each cell along the axis.
std::vector<Stencil> stencils_along(const Grid& grid, int axis) {
  const Index length = grid.length(axis);
  const std::vector<double> gaps = io::gaps_between(grid.positions[axis]);
  if (length < 3) return {static_cast<std::size_t>(length), {{0, length - 1, 0}, {-1 / gaps[0], 1 / gaps[0], 0}}};
  std::vector<Stencil> stencils;
  for (Index cell = 0; cell < length; ++cell) {
    const Index middle = grid.geometry.periodic[axis] ? cell : std::clamp<Index>(cell, 1, length - 2);
    Stencil& stencil =
        stencils.emplace_back(Stencil{.cells = {(middle + length - 1) % length, middle, (middle + 1) % length}});
    const std::array<double, 3> x{-gaps[stencil.cells[0]], 0, gaps[middle]};
    const double at = x[1 + cell - middle];
    for (int i = 0; i < 3; ++i) {
      const double a = x[(i + 1) % 3];
      const double b = x[(i + 2) % 3];
      stencil.weights[i] = (2 * at - a - b) / ((x[i] - a) * (x[i] - b));
    }
  }
  return stencils;
}

void differentiate_series(Fourier& fourier, double first_wavenumber, std::vector<Complex>& line) {
  const Index length = std::ssize(line);
  fourier.forward(line);
  for (Index i = 0; i < length; ++i)
    line[i] *= Complex(0, 2 * i == length ? 0 : waves_of(i, length) * first_wavenumber);
  fourier.inverse(line);
}

}  // namespace

std::vector<float> derivative(const Fields& fields, const Grid& grid, Index channel, int axis) {
  const Lines lines(fields.shape, axis, channel);
  const std::vector<Stencil> stencils = stencils_along(grid, axis);
  const double first_wavenumber = std::copysign(grid.first_wavenumber(axis), grid.mean_spacing(axis));
  const bool is_spectral = grid.is_spectral(axis);
  Fourier fourier;
  std::vector<Complex> line(lines.length);
  std::vector<float> result(fields.shape.cells());
  const Index step = lines.step / fields.shape.c;
  for (const Index start : lines.starts) {
    for (Index i = 0; i < lines.length; ++i) line[i] = fields.values[start + i * lines.step];
    float* const out = &result[start / fields.shape.c];
    if (is_spectral && std::ranges::none_of(line, [](Complex value) { return std::isnan(value.real()); })) {
      differentiate_series(fourier, first_wavenumber, line);
      for (Index i = 0; i < lines.length; ++i) out[i * step] = static_cast<float>(line[i].real());
      continue;
    }
    for (Index i = 0; i < lines.length; ++i) {
      double sum = 0;
      for (int k = 0; k < 3; ++k) sum += stencils[i].weights[k] * line[stencils[i].cells[k]].real();
      out[i * step] = static_cast<float>(sum);
    }
  }
  return result;
}

VelocityGradients::VelocityGradients(const Fields& fields, const Grid& grid) {
  const std::vector<int> axes = grid.axes();
  const auto has_component = [&](int axis) { return grid.geometry.velocity_along(axis).has_value(); };
  if (axes.size() > 1 && std::ranges::all_of(axes, has_component)) divergence.resize(fields.shape.cells());
  for (const int direction : axes) {
    const std::optional<Index> channel = grid.geometry.velocity_along(direction);
    if (!channel) continue;
    for (const int axis : axes) {
      const std::vector<float> slopes = derivative(fields, grid, *channel, axis);
      std::vector<float>& kind = axis == direction ? longitudinal : transverse;
      kind.insert(kind.end(), slopes.begin(), slopes.end());
      if (axis == direction) std::ranges::transform(divergence, slopes, divergence.begin(), std::plus());
    }
  }
}

Distribution::Distribution(std::span<const float> values, double unit) : density(bins) {
  double count = 0;
  double mean = 0;
  for (const float value : values) {
    if (std::isnan(value)) continue;
    count += 1;
    mean += value;
    const double bin = std::floor(value / unit / bin_width + bins / 2.0);
    if (bin >= 0 && bin < bins) density[static_cast<std::size_t>(bin)] += 1;
  }
  mean /= count;
  for (double& share : density) share /= count * bin_width;

  std::array<double, 5> moments{};
  for (const float value : values) {
    if (std::isnan(value)) continue;
    const double square = (value - mean) * (value - mean);
    moments[2] += square / count;
    moments[3] += square * (value - mean) / count;
    moments[4] += square * square / count;
  }
  rms = std::sqrt(moments[2] + mean * mean);
  skewness = moments[3] / std::pow(moments[2], 1.5);
  flatness = moments[4] / (moments[2] * moments[2]);
}

}  // namespace whorl::physics
