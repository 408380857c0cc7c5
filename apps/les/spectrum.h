// Energy spectra, in shells of width 1 round k = 1, 2, ... up to the highest wavenumber that the solver keeps.
#pragma once

#include <whorl/apps/les/solver.h>

#include <string>

namespace whorl::les {

/// FLEXI's counts the modes with no wavenumber along x twice.
enum class Convention : std::uint8_t { textbook, flexi };

std::vector<double> spectrum_of(const Solver& solver, Convention convention);

/// The textbook spectrum's mean over time.
class MeanSpectrum {
 public:
  void begin(const Solver& solver);
  /// After each step.
  void add(const Solver& solver);

  /// With the columns k and E.
  std::string to_csv() const;

 private:
  double first_time_ = 0;
  double last_time_ = 0;
  std::vector<double> mean_;
};

}  // namespace whorl::les
