// The incompressible Navier-Stokes equations in a periodic cube, by the pseudo-spectral method. See docs/les.md.
#pragma once

#include <whorl/apps/les/fourier.h>

#include <array>
#include <cstddef>
#include <vector>

namespace whorl::les {

/// u, v and w.
using Velocity = std::array<Field, 3>;

struct Physics {
  double viscosity = 0;
  double power = 0;        ///< Put into the modes with 0 < |k| < 2.5, for each unit of mass.
  double smagorinsky = 0;  ///< Cs. Zero makes a direct simulation.
  double energy = 0;       ///< If above zero, all modes are amplified so as to hold nearly this energy.
};

/// Means over the box. The energy changes at the rate injection - viscous - subgrid.
struct Budget {
  double energy = 0;
  double injection = 0;
  double viscous = 0;
  double subgrid = 0;
};

class Solver {
 public:
  /// Starts from the part of `initial` that the grid resolves and that has no divergence.
  Solver(Index size, const Physics& physics, const Velocity& initial);

  /// About how much memory a solver takes, with one more velocity field beside it.
  static double bytes_needed(Index size);

  /// Takes one step, as long as the CFL number allows and such that equal steps would land on `time`.
  /// Throws if the flow has blown up.
  void step_towards(double time, double cfl);

  /// From now on the eddy viscosity at each point of the grid is this, (Cs Delta)^2, times the strain rate.
  Field& mixing_lengths_squared();

  /// Does the part of the next step that needs no mixing lengths, for a caller who would otherwise wait for them.
  void prepare_step();

  double time() const { return time_; }
  Index stages_taken() const { return stages_taken_; }
  const std::vector<Mode>& modes() const { return fourier_.modes(); }
  const std::vector<Coefficient>& coefficients() const { return coefficients_; }

  /// Valid until the next step.
  const Velocity& velocity();
  Budget budget();

 private:
  struct StressSummary {
    double fastest = 0;  ///< The largest |u| + |v| + |w|.
    double largest_eddy_viscosity = 0;
    double subgrid_dissipation = 0;
  };

  double energy() const;
  double forced_energy() const;
  double forcing_rate() const;
  double linear_forcing_rate() const;
  StressSummary compute_stress();
  double stable_step(const StressSummary& stress, double cfl) const;
  void advance_stage(double kept, double step);

  Physics physics_;
  Fourier fourier_;
  double time_ = 0;
  Index stages_taken_ = 0;
  double filtered_energy_ = 0;
  Field lengths_squared_;  ///< Empty while Cs is uniform.
  bool is_prepared_ = false;
  std::vector<std::size_t> forced_modes_;
  std::vector<Coefficient> coefficients_;
  std::vector<Coefficient> slopes_;  ///< The second register of the Runge-Kutta scheme.
  Velocity velocity_;
  std::array<Field, 5> tensor_;  ///< The strain rate, then the stress: xx, yy, xy, xz, yz.
};

}  // namespace whorl::les
