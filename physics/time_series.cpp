#include <whorl/physics/fourier.h>
#include <whorl/physics/time_series.h>

#include <algorithm>
#include <bit>
#include <numbers>
#include <numeric>

namespace whorl::physics {

PowerSpectrum::PowerSpectrum(std::span<const double> signal, double step) {
  if (signal.size() < 2) return;
  const auto count = static_cast<double>(signal.size());
  const double mean = std::reduce(signal.begin(), signal.end()) / count;
  std::vector<Complex> windowed(signal.size());
  for (std::size_t i = 0; i < signal.size(); ++i) {
    const double hann = std::pow(std::sin(std::numbers::pi * (static_cast<double>(i) + 0.5) / count), 2);
    windowed[i] = (signal[i] - mean) * hann * std::sqrt(8.0 / 3);
    rms += (signal[i] - mean) * (signal[i] - mean) / count;
  }
  rms = std::sqrt(rms);

  // Zeros after the signal interpolate its spectrum.
  std::vector<Complex> padded = windowed;
  padded.resize(std::bit_ceil(128 * signal.size()));
  Fourier fourier;
  fourier.forward(windowed);
  fourier.forward(padded);
  for (std::size_t k = 1; k <= signal.size() / 2; ++k) {
    frequencies.push_back(static_cast<double>(k) / count / step);
    density.push_back(2 * std::norm(windowed[k]) * step / count);
  }
  const std::span half = std::span(padded).first(padded.size() / 2 + 1);
  const auto strongest = std::ranges::max_element(half, {}, [](Complex value) { return std::norm(value); });
  peak = static_cast<double>(strongest - half.begin()) / static_cast<double>(padded.size()) / step;
}

}  // namespace whorl::physics
