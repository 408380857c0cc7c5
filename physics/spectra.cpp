#include <whorl/physics/fourier.h>
#include <whorl/physics/spectra.h>

#include <numeric>

namespace whorl::physics {
namespace {

void read_fluctuations(const float* first, Index step, std::vector<Complex>& into) {
  double sum = 0;
  double count = 0;
  for (Index i = 0; i < std::ssize(into); ++i) {
    if (std::isnan(first[i * step])) continue;
    sum += first[i * step];
    count += 1;
  }
  for (Index i = 0; i < std::ssize(into); ++i)
    into[i] = std::isnan(first[i * step]) ? 0 : first[i * step] - sum / count;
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

/// `sums` holds the squared Fourier coefficients by frequency, starting from 0.
Spectrum spectrum_of(const std::vector<double>& sums, double first_wavenumber, Index transforms, Index cells) {
  const double factor =
      0.5 / first_wavenumber / static_cast<double>(transforms) / std::pow(static_cast<double>(cells), 2);
  Spectrum spectrum;
  for (std::size_t waves = 1; waves < sums.size(); ++waves) {
    spectrum.wavenumbers.push_back(static_cast<double>(waves) * first_wavenumber);
    spectrum.energy.push_back(sums[waves] * factor);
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
  std::vector<double> sums(length / 2 + 1);
  for (const Index channel : channels) {
    const Lines lines(fields.shape, axis, channel);
    for (const Index start : lines.starts) {
      read_fluctuations(&fields.values[start], lines.step, line);
      for (Index i = 0; i < length; ++i) line[i] *= window[i];
      fourier.forward(line);
      for (Index i = 0; i < length; ++i) sums[std::min(i, length - i)] += std::norm(line[i]);
    }
  }
  return spectrum_of(sums, grid.first_wavenumber(axis), fields.shape.cells() / std::max<Index>(length, 1), length);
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
  std::vector<double> sums(std::ranges::max(shells) + 1);
  for (Index sample = 0; sample < fields.shape.n; ++sample) {
    for (const Index channel : channels) {
      read_fluctuations(&fields.values[fields.shape.offset(sample, 0, 0, 0) + channel], fields.shape.c, box);
      for (const int axis : grid.axes()) transform_along(fourier, Lines(one, axis, 0), box);
      for (Index cell = 0; cell < one.size(); ++cell) sums[shells[cell]] += std::norm(box[cell]);
    }
  }
  return spectrum_of(sums, thickness, fields.shape.n, one.size());
}

}  // namespace whorl::physics
