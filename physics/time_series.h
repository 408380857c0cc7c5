// The frequencies in a signal that is sampled at even steps.
#pragma once

#include <span>
#include <vector>

namespace whorl::physics {

struct PowerSpectrum {
  /// Takes the signal about its mean, through a Hann window. `step` is the time between samples.
  PowerSpectrum(std::span<const double> signal, double step);

  std::vector<double> frequencies;  ///< In cycles for each unit of time, from the first above zero.
  std::vector<double> density;      ///< Its integral is about the variance.
  double peak = 0;                  ///< The strongest frequency, found on a far finer grid. 0 for a constant signal.
  double rms = 0;
};

}  // namespace whorl::physics
