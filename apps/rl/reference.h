// The spectrum that a closure should bring about, and the reward for coming near it.
#pragma once

#include <whorl/core/shape.h>

#include <span>
#include <string>
#include <vector>

namespace whorl::rl {

/// FLEXI's spectrum over the textbook's, in isotropic turbulence. FLEXI counts the modes with no wavenumber along x
/// twice.
double flexi_factor(Index shell);

class Reference {
 public:
  /// Reads the shells from 1 to `kmax` from the first two columns of a table.
  Reference(const std::string& path, bool is_textbook, Index kmax, double alpha);

  /// In the file's convention.
  const std::vector<double>& shells() const { return shells_; }

  /// The same for a solver's `Ekin`, which has at least as many shells.
  std::vector<double> from_solver(std::span<const double> spectrum) const;

  /// 2 exp(-m / alpha) - 1, m being the mean square of the shells' relative errors.
  double reward(std::span<const double> shells) const;

 private:
  std::vector<double> shells_;
  std::vector<double> factors_;
  double alpha_;
};

}  // namespace whorl::rl
