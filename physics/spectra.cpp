#include <whorl/physics/fourier.h>
#include <whorl/physics/spectra.h>

#include <numeric>

namespace whorl::physics {
namespace {

/// Returns false if a value is masked.
bool read_fluctuations(const float* first, Index step, std::vector<Complex>& into) {
  double sum = 0;
  for (Index i = 0; i < std::ssize(into); ++i) sum += first[i * step];
  for (Index i = 0; i < std::ssize(into); ++i) into[i] = first[i * step] - sum / static_cast<double>(into.size());
  return !std::isnan(sum);
}

/// Adds the mean of one channel's `transforms` to `means`. Returns false if there were none.
bool add_mean(const std::vector<double>& sums, Index transforms, std::vector<double>& means) {
  for (std::size_t i = 0; i < sums.size() && transforms > 0; ++i) means[i] += sums[i] / static_cast<double>(transforms);
  return transforms > 0;
}

/// Returns a window whose mean square is 1.
std::vector<double> window_for(const Grid& grid, int axis) {
  std::vector<double> window(grid.length(axis), 1);
  if (grid.geometry.periodic[axis]) return window;
  const auto length = static_cast<double>(window.size());
  for (std::size_t i = 0; i < window.size(); ++i)
    window[i] = std::pow(std::sin(std::numbers::pi * (static_cast<double>(i) + 0.5) / length), 2);
  const double rms = std::sqrt(std::inner_product(window.begin(), window.end(), window.begin(), 0.0) / length);
  for (double& weight : window) weight /= rms;
  return window;
}

/// `means` holds the mean squared Fourier coefficients by frequency, starting from 0.
Spectrum spectrum_of(const std::vector<double>& means, double first_wavenumber, Index cells) {
  const double factor = 0.5 / first_wavenumber / std::pow(static_cast<double>(cells), 2);
  Spectrum spectrum;
  for (std::size_t waves = 1; waves < means.size(); ++waves) {
    spectrum.wavenumbers.push_back(static_cast<double>(waves) * first_wavenumber);
    spectrum.energy.push_back(means[waves] * factor);
  }
  return spectrum;
}

void transform_along(Fourier& fourier, const Lines& lines, std::vector<Complex>& box) {
  std::vector<Complex> line(lines.length);
  for (const Index start : lines.starts) {
    for (Index i = 0; i < lines.length; ++i) line[i] = box[start + i * lines.step];
    fourier.forward(line);
    for (Index i = 0; i < lines.length; ++i) box[start + i * lines.step] = line[i];
  }
}

}  // namespace

Spectrum spectrum_along(const Fields& fields, const Grid& grid, std::span<const Index> channels, int axis) {
  const Index length = grid.length(axis);
  const std::vector<double> window = window_for(grid, axis);
  Fourier fourier;
  std::vector<Complex> line(length);
  std::vector<double> means(length / 2 + 1);
  for (const Index channel : channels) {
    std::vector<double> sums(means.size());
    Index transforms = 0;
    const Lines lines(fields.shape, axis, channel);
    for (const Index start : lines.starts) {
      if (!read_fluctuations(&fields.values[start], lines.step, line)) continue;
      ++transforms;
      for (Index i = 0; i < length; ++i) line[i] *= window[i];
      fourier.forward(line);
      for (Index i = 0; i < length; ++i) sums[std::min(i, length - i)] += std::norm(line[i]);
    }
    if (!add_mean(sums, transforms, means)) return {};
  }
  return spectrum_of(means, grid.first_wavenumber(axis), length);
}

Spectrum shell_spectrum(const Fields& fields, const Grid& grid, std::span<const Index> channels) {
  const Shape one = Shape::of(1, fields.shape.space(), 1);
  double thickness = 0;
  for (const int axis : grid.axes()) thickness = std::max(thickness, grid.first_wavenumber(axis));
  std::vector<Index> shells(one.size());
  for (Index cell = 0; cell < one.size(); ++cell) {
    const auto along = [&](int axis, Index i) { return waves_of(i, grid.length(axis)) * grid.first_wavenumber(axis); };
    const double radius =
        std::hypot(along(0, cell / (one.h * one.w)), along(1, cell / one.w % one.h), along(2, cell % one.w));
    shells[cell] = std::max(std::lround(radius / thickness), 1L);
  }

  Fourier fourier;
  std::vector<Complex> box(one.size());
  std::vector<double> means(std::ranges::max(shells) + 1);
  for (const Index channel : channels) {
    std::vector<double> sums(means.size());
    Index transforms = 0;
    for (Index sample = 0; sample < fields.shape.n; ++sample) {
      if (!read_fluctuations(&fields.values[fields.shape.offset(sample, 0, 0, 0) + channel], fields.shape.c, box))
        continue;
      ++transforms;
      for (const int axis : grid.axes()) transform_along(fourier, Lines(one, axis, 0), box);
      for (Index cell = 0; cell < one.size(); ++cell) sums[shells[cell]] += std::norm(box[cell]);
    }
    if (!add_mean(sums, transforms, means)) return {};
  }
  return spectrum_of(means, thickness, one.size());
}

}  // namespace whorl::physics
