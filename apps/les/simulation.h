// One run of whorl-les, from its settings to its snapshots.
#pragma once

#include <whorl/apps/les/solver.h>

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>

namespace whorl::les {

/// Each member holds the flag of the same name.
struct Settings {
  std::filesystem::path out;  ///< If this is empty, no file is written.
  std::optional<Index> out_size;
  std::filesystem::path spectrum;
  bool overwrite = false;

  Index size = 64;
  std::string initial = "random";
  std::uint64_t seed = 1;
  double smagorinsky = 0.17;
  std::optional<double> viscosity;
  std::optional<double> power;
  double energy = 0;

  double cfl = 0.7;
  double spin_up = 10;
  Index snapshots = 32;
  double interval = 0.5;

  /// Returns the physical parameters, with the defaults that depend on other settings filled in.
  Physics physics() const;
  Index written_size() const { return out_size.value_or(size); }
  double time_of(Index snapshot) const { return spin_up + static_cast<double>(snapshot) * interval; }
  double end_time() const { return time_of(snapshots - 1); }
};

/// Returns the highest wavenumber times the Kolmogorov length. A direct simulation needs 1 or more.
double resolution(Index size, double viscosity, double dissipation);

/// Throws for any setting that `simulate` would refuse, without starting a run.
void check(const Settings& settings);

/// Writes the snapshots to `settings.out`, and returns the energy budget at the last snapshot. `after_step` may throw
/// to abandon the run, which leaves no file. `on_snapshot` sees each snapshot, and may return false to end a run that
/// writes no file.
Budget simulate(const Settings& settings, const std::function<void(Solver&)>& after_step = {},
                const std::function<bool(Index, const Velocity&)>& on_snapshot = {});

}  // namespace whorl::les
