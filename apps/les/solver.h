// The incompressible Navier-Stokes equations in a periodic cube, by the pseudo-spectral method. See docs/guides/les.md.
#pragma once

#include <whorl/apps/les/fourier.h>

#include <array>
#include <cstddef>
#include <vector>

namespace whorl::les {

/// The components u, v and w.
using Velocity = std::array<Field, 3>;

struct Physics {
  double viscosity = 0;
  double power = 0;        ///< The power per unit mass that is put into the modes with 0 < |k| < 2.5.
  double smagorinsky = 0;  ///< The constant Cs. Zero makes a direct simulation.
  double energy = 0;       ///< If this is positive, linear forcing holds the energy near it.
};

/// The energy budget, averaged over the box. The energy changes at the rate injection - viscous - subgrid.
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

  /// Returns about how much memory a solver takes, plus one velocity field for its caller.
  static double bytes_needed(Index size);

  /// Takes the longest step that the CFL number allows, shortened so that equal steps would land on `time`.
  /// Throws if the flow has blown up.
  void step_towards(double time, double cfl);

  /// Returns (Cs Delta)^2 at each grid point, for the caller to set. From then on the eddy viscosity is this field
  /// times the strain rate.
  Field& mixing_lengths_squared();

  void set_viscosity(double viscosity) { physics_.viscosity = viscosity; }

  /// Does the part of the next step that needs no mixing lengths, so that it overlaps with a wait for them.
  void prepare_step();

  double time() const { return time_; }
  Index stages_taken() const { return stages_taken_; }
  const std::vector<Mode>& modes() const { return fourier_.modes(); }
  const std::vector<Coefficient>& coefficients() const { return coefficients_; }

  /// Returns the velocity on the grid, which stays valid until the next step.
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
