#include <whorl/apps/les/solver.h>
#include <whorl/core/check.h>

#include <algorithm>
#include <cmath>
#include <utility>

namespace whorl::les {
namespace {

/// Williamson's (1980) third-order scheme: slope = kept * slope + du/dt, then u += weight * dt * slope.
struct Stage {
  double kept;
  double weight;
};
constexpr std::array<Stage, 3> stages{{{0, 1.0 / 3}, {-5.0 / 9, 15.0 / 16}, {-153.0 / 128, 8.0 / 15}}};

/// The axes of each stored component of a symmetric tensor. The sixth, zz, needs no transform: the strain rate has
/// no trace, and the pressure absorbs any multiple of the identity taken from the stress.
constexpr std::array<std::array<int, 2>, 5> tensor_axes{{{0, 0}, {1, 1}, {0, 1}, {0, 2}, {1, 2}}};

/// How quickly the linear forcing makes up for missing energy, and the time over which it averages the energy.
constexpr double relaxation_time = 0.4;
constexpr double filter_time = 0.1;

bool is_forced(const Mode& mode) { return mode.k_squared() > 0 && mode.k_squared() < 2.5 * 2.5; }

Complex times_i(Complex value) { return {-value.imag(), value.real()}; }

}  // namespace

Solver::Solver(Index size, const Physics& physics, const Velocity& initial)
    : physics_(physics), fourier_(size), coefficients_(fourier_.modes().size()), slopes_(coefficients_.size()) {
  for (Field& component : tensor_) component.resize(fourier_.points());
  for (int axis = 0; axis < 3; ++axis) {
    fourier_.to_modes(initial[axis], [&](std::size_t m, Complex value) { coefficients_[m][axis] = value; });
  }
  for (std::size_t m = 0; m < coefficients_.size(); ++m) {
    const Mode& mode = fourier_.modes()[m];
    mode.project(coefficients_[m]);
    if (is_forced(mode)) forced_modes_.push_back(m);
  }
  require(physics.power == 0 || forced_energy() > 1e-12 * energy(),
          "The forcing amplifies the modes with |k| < 2.5, and the initial flow has none.");
  filtered_energy_ = energy();
  require(physics.energy == 0 || filtered_energy_ > 1e-3 * physics.energy,
          "The forcing amplifies the flow to an energy of {}, and the initial flow has only {:.3g}.", physics.energy,
          filtered_energy_);
}

double Solver::bytes_needed(Index size) {
  constexpr double grids = 3 + 5 + 1 + 3;  // velocity, tensor, full spectrum and the caller's velocity
  constexpr double modes_per_point = 4.0 / 27;
  return std::pow(size, 3) * (grids * sizeof(double) + modes_per_point * (sizeof(Mode) + 2 * sizeof(Coefficient)));
}

const Velocity& Solver::velocity() {
  for (int axis = 0; axis < 3; ++axis) {
    fourier_.to_grid(velocity_[axis], [&](std::size_t m) { return coefficients_[m][axis]; });
  }
  return velocity_;
}

double Solver::forced_energy() const {
  double sum = 0;
  for (const std::size_t m : forced_modes_) sum += fourier_.modes()[m].energy(coefficients_[m]);
  return sum;
}

/// The force on a forced mode is this rate times its velocity, which puts in exactly the wanted power.
double Solver::forcing_rate() const { return physics_.power > 0 ? physics_.power / (2 * forced_energy()) : 0; }

/// The linear forcing is this rate times the velocity, in every mode but the mean.
double Solver::linear_forcing_rate() const {
  return physics_.energy > 0 ? (physics_.energy / filtered_energy_ - 1) / relaxation_time : 0;
}

Field& Solver::mixing_lengths_squared() {
  lengths_squared_.resize(fourier_.points());
  return lengths_squared_;
}

/// Leaves the velocity on the grid, and the strain rate in `tensor_`.
void Solver::prepare_step() {
  if (std::exchange(is_prepared_, true)) return;
  velocity();
  const bool modelled = physics_.smagorinsky > 0 || !lengths_squared_.empty();
  for (std::size_t c = 0; modelled && c < tensor_.size(); ++c) {
    const int i = tensor_axes[c][0];
    const int j = tensor_axes[c][1];
    fourier_.to_grid(tensor_[c], [&](std::size_t m) {
      const auto& k = fourier_.modes()[m].k;
      return 0.5 * times_i(k[j] * coefficients_[m][i] + k[i] * coefficients_[m][j]);
    });
  }
}

/// Leaves u_i u_j - 2 nu_t S_ij in `tensor_`, less its zz component times the identity.
Solver::StressSummary Solver::compute_stress() {
  prepare_step();
  is_prepared_ = false;
  const Velocity& grid = velocity_;
  const double* local = lengths_squared_.empty() ? nullptr : lengths_squared_.data();

  // The filter's width is half the shortest wave that dealiasing keeps.
  const double length_squared = std::pow(physics_.smagorinsky * 1.5 * grid_spacing(fourier_.size()), 2);
  const Index points = fourier_.points();
  double fastest = 0;
  double largest_viscosity = 0;
  double dissipation = 0;
#pragma omp parallel for simd reduction(max : fastest, largest_viscosity) reduction(+ : dissipation)
  for (Index p = 0; p < points; ++p) {
    const double u = grid[0][p];
    const double v = grid[1][p];
    const double w = grid[2][p];
    // In a direct simulation these hold the last stress, which a mixing length of zero cancels.
    const double xx = tensor_[0][p];
    const double yy = tensor_[1][p];
    const double xy = tensor_[2][p];
    const double xz = tensor_[3][p];
    const double yz = tensor_[4][p];
    const double zz = -xx - yy;
    const double strain_squared = 2 * (xx * xx + yy * yy + zz * zz) + 4 * (xy * xy + xz * xz + yz * yz);
    const double viscosity = (local != nullptr ? local[p] : length_squared) * std::sqrt(strain_squared);

    tensor_[0][p] = u * u - w * w - 2 * viscosity * (xx - zz);
    tensor_[1][p] = v * v - w * w - 2 * viscosity * (yy - zz);
    tensor_[2][p] = u * v - 2 * viscosity * xy;
    tensor_[3][p] = u * w - 2 * viscosity * xz;
    tensor_[4][p] = v * w - 2 * viscosity * yz;

    fastest = std::max(fastest, std::abs(u) + std::abs(v) + std::abs(w));
    largest_viscosity = std::max(largest_viscosity, viscosity);
    dissipation += viscosity * strain_squared;
  }
  return {fastest, largest_viscosity, dissipation / static_cast<double>(points)};
}

/// The rates are weighted so that each alone is stable up to a CFL number of 0.8.
double Solver::stable_step(const StressSummary& stress, double cfl) const {
  const double advection = stress.fastest / grid_spacing(fourier_.size());
  const double diffusion =
      (physics_.viscosity + 2 * stress.largest_eddy_viscosity) * std::pow(highest_wavenumber(fourier_.size()), 2);
  return cfl / (advection + diffusion + forcing_rate() + std::abs(linear_forcing_rate()));
}

void Solver::advance_stage(double kept, double step) {
  const std::vector<Mode>& modes = fourier_.modes();
  const double forcing = forcing_rate();
  const double linear = linear_forcing_rate();
  ++stages_taken_;
#pragma omp parallel for
  for (std::size_t m = 0; m < modes.size(); ++m) {
    const double growth = (is_forced(modes[m]) ? forcing : 0) + (modes[m].offset != 0 ? linear : 0) -
                          physics_.viscosity * modes[m].k_squared();
    for (int axis = 0; axis < 3; ++axis) slopes_[m][axis] = kept * slopes_[m][axis] + growth * coefficients_[m][axis];
  }

  for (std::size_t c = 0; c < tensor_.size(); ++c) {
    const int i = tensor_axes[c][0];
    const int j = tensor_axes[c][1];
    fourier_.to_modes(tensor_[c], [&](std::size_t m, Complex stress) {
      slopes_[m][i] -= modes[m].k[j] * times_i(stress);
      if (i != j) slopes_[m][j] -= modes[m].k[i] * times_i(stress);
    });
  }

#pragma omp parallel for
  for (std::size_t m = 0; m < modes.size(); ++m) {
    for (int axis = 0; axis < 3; ++axis) coefficients_[m][axis] += step * slopes_[m][axis];
    modes[m].project(coefficients_[m]);
  }
}

void Solver::step_towards(double time, double cfl) {
  if (time <= time_) return;
  const double before = energy();
  const double steps = std::max(std::ceil((time - time_) / stable_step(compute_stress(), cfl)), 1.0);
  const double step = (time - time_) / steps;
  for (const Stage& stage : stages) {
    if (&stage != &stages.front()) compute_stress();
    advance_stage(stage.kept, stage.weight * step);
  }
  // The grid never sees what rounding leaves between k and -k, so the forcing would amplify it without limit.
  fourier_.make_real(coefficients_);
  time_ = steps == 1 ? time : time_ + step;

  // Only the forcing adds energy. Watching for more catches an instability that ever shorter steps would hide.
  const double after = energy();
  const double growth = std::exp(2 * std::max(linear_forcing_rate(), 0.0) * step);
  const bool plausible = after <= 1.001 * growth * before + 2 * physics_.power * step;
  if (!plausible) fail("The flow blew up at t = {:.4g}. Lower the CFL number (--cfl), which is {}.", time_, cfl);
  filtered_energy_ -= std::expm1(-step / filter_time) * (after - filtered_energy_);
}

double Solver::energy() const {
  double sum = 0;
#pragma omp parallel for reduction(+ : sum)
  for (std::size_t m = 0; m < coefficients_.size(); ++m) sum += fourier_.modes()[m].energy(coefficients_[m]);
  return sum;
}

Budget Solver::budget() {
  Budget budget{.energy = energy(), .injection = physics_.power, .subgrid = compute_stress().subgrid_dissipation};
  for (std::size_t m = 0; m < coefficients_.size(); ++m) {
    const Mode& mode = fourier_.modes()[m];
    budget.viscous += 2 * physics_.viscosity * mode.k_squared() * mode.energy(coefficients_[m]);
    if (mode.offset != 0) budget.injection += 2 * linear_forcing_rate() * mode.energy(coefficients_[m]);
  }
  return budget;
}

}  // namespace whorl::les
