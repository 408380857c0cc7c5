// The reference energy spectrum that a closure should reproduce, and the reward for coming near it.
#pragma once

#include <whorl/core/shape.h>

#include <span>
#include <string>
#include <vector>

namespace whorl::rl {

/// Returns the ratio of FLEXI's spectrum to the textbook spectrum in isotropic turbulence. They differ because FLEXI
/// counts the modes with no wavenumber along x twice.
double flexi_factor(Index shell);

class Reference {
 public:
  /// Reads the shells from 1 to `kmax` from the first two columns of a table.
  Reference(const std::string& path, bool is_textbook, Index kmax, double alpha);

  /// Returns the reference energies, in the file's convention.
  const std::vector<double>& shells() const { return shells_; }

  /// Converts a solver's `Ekin`, which must have at least `kmax` shells, to the file's convention.
  std::vector<double> from_solver(std::span<const double> spectrum) const;

  /// Returns 2 exp(-m / alpha) - 1, where m is the mean square of the shells' relative errors.
  double reward(std::span<const double> shells) const;

 private:
  std::vector<double> shells_;
  std::vector<double> factors_;
  double alpha_;
};

}  // namespace whorl::rl
