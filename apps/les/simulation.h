// One run of whorl-les, from its settings to its snapshots.
#pragma once

#include <whorl/apps/les/solver.h>

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>

namespace whorl::les {

/// Each is the flag of the same name.
struct Settings {
  std::filesystem::path out;  ///< No file is written if it is empty.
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

  /// With the defaults that depend on other settings filled in.
  Physics physics() const;
  Index written_size() const { return out_size.value_or(size); }
  double time_of(Index snapshot) const { return spin_up + static_cast<double>(snapshot) * interval; }
  double end_time() const { return time_of(snapshots - 1); }
};

/// The highest wavenumber times the Kolmogorov length. A direct simulation needs 1 or more.
double resolution(Index size, double viscosity, double dissipation);

/// Refuses what `simulate` would, without starting.
void check(const Settings& settings);

/// Writes the snapshots to `settings.out`. `after_step` may throw to abandon the run, which leaves no file.
/// `on_snapshot` sees each, and returns whether it wants more: without a file, the run ends if not.
/// Returns the budget at the last snapshot.
Budget simulate(const Settings& settings, const std::function<void(Solver&)>& after_step = {},
                const std::function<bool(Index, const Velocity&)>& on_snapshot = {});

}  // namespace whorl::les
