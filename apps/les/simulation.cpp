#include <whorl/apps/les/initial.h>
#include <whorl/apps/les/simulation.h>
#include <whorl/apps/les/snapshot_file.h>
#include <whorl/apps/les/spectrum.h>
#include <whorl/core/backend/host.h>
#include <whorl/core/check.h>

#include <cmath>
#include <string_view>

namespace whorl::les {
namespace {

namespace fs = std::filesystem;

constexpr double usual_power = 0.1;

void require_at_least_zero(std::string_view flag, double value) {
  require(std::isfinite(value) && value >= 0, "{} must be a number of 0 or more, not {}.", flag, value);
}

void require_positive(std::string_view flag, double value) {
  require(std::isfinite(value) && value > 0, "{} must be a number above 0, not {}.", flag, value);
}

void check_values(const Settings& settings) {
  require(settings.size >= 8 && settings.size % 2 == 0, "--size must be an even number of 8 or more, not {}.",
          settings.size);
  require(settings.written_size() >= 4 && settings.written_size() <= settings.size && settings.written_size() % 2 == 0,
          "--out-size must be an even number from 4 to --size, not {}.", settings.written_size());
  require(settings.spectrum.empty() || settings.out.empty() ||
              fs::weakly_canonical(fs::absolute(settings.spectrum)) != fs::weakly_canonical(fs::absolute(settings.out)),
          "--spectrum and --out name the same file.");
  require(settings.initial == "random" || settings.initial == "taylor-green",
          "--initial must be random or taylor-green, not '{}'.", settings.initial);
  require(settings.snapshots > 0, "--snapshots must be 1 or more, not {}.", settings.snapshots);
  require_at_least_zero("--smagorinsky", settings.smagorinsky);
  require_at_least_zero("--energy", settings.energy);
  require_at_least_zero("--power", settings.physics().power);
  require_at_least_zero("--viscosity", settings.physics().viscosity);
  require_at_least_zero("--spin-up", settings.spin_up);
  require_positive("--interval", settings.interval);
  require_positive("--cfl", settings.cfl);
  require(std::isfinite(settings.end_time()), "--snapshots times --interval is too large a time to reach.");
}

/// Takes a double, since the bytes that a wild setting asks for overflow an integer.
std::string format_bytes(double bytes) {
  return bytes < 1e18 ? host::format_bytes(static_cast<std::size_t>(bytes)) : fmt::format("{:.0e} bytes", bytes);
}

void check_room(const Settings& settings) {
  const double memory = Solver::bytes_needed(settings.size);
  require(memory <= static_cast<double>(host::available_memory()),
          "--size {} needs {} of memory, and {} is available. Choose a smaller grid.", settings.size,
          format_bytes(memory), host::format_bytes(host::available_memory()));
  if (settings.out.empty()) return;

  const double file =
      3 * sizeof(float) * std::pow(settings.written_size(), 3) * static_cast<double>(settings.snapshots);
  std::error_code unknown;
  const fs::space_info disk = fs::space(fs::absolute(settings.out, unknown).parent_path(), unknown);
  require(unknown || file <= static_cast<double>(disk.available),
          "{} would take {}, and its disk has {} free. Lower --snapshots or --size.", settings.out.string(),
          format_bytes(file), host::format_bytes(disk.available));
}

void check_not_replacing(const Settings& settings) {
  std::error_code unknown;
  require(settings.overwrite || !fs::is_regular_file(settings.out, unknown),
          "{} exists. Choose another --out, or replace it with --overwrite.", settings.out.string());
  require(settings.overwrite || !fs::is_regular_file(settings.spectrum, unknown),
          "{} exists. Choose another --spectrum, or replace it with --overwrite.", settings.spectrum.string());
}

}  // namespace

Physics Settings::physics() const {
  const double injected = power.value_or(initial == "random" && energy == 0 ? usual_power : 0);
  // A direct simulation gets the viscosity at which its resolution is 1.5.
  const double kolmogorov_length = 1.5 / static_cast<double>(highest_wavenumber(size));
  const double resolved = std::cbrt((injected > 0 ? injected : usual_power) * std::pow(kolmogorov_length, 4));
  return {.viscosity = viscosity.value_or(smagorinsky > 0 ? 1e-4 : resolved),
          .power = injected,
          .smagorinsky = smagorinsky,
          .energy = energy};
}

double resolution(Index size, double viscosity, double dissipation) {
  if (viscosity == 0) return 0;
  return static_cast<double>(highest_wavenumber(size)) * std::pow(std::pow(viscosity, 3) / dissipation, 0.25);
}

void check(const Settings& settings) {
  check_values(settings);
  check_not_replacing(settings);
  check_room(settings);
}

Budget simulate(const Settings& settings, const std::function<void(Solver&)>& after_step,
                const std::function<bool(Index, const Velocity&)>& on_snapshot) {
  check(settings);
  std::optional<SnapshotFile> file;
  if (!settings.out.empty()) file.emplace(settings);
  std::optional<SpectrumFile> spectrum;
  if (!settings.spectrum.empty()) spectrum.emplace(settings.spectrum);
  check_not_replacing(settings);  // another run may have finished just before the files were locked
  Solver solver(settings.size, settings.physics(),
                settings.initial == "random" ? random_flow(settings.size, settings.seed) : taylor_green(settings.size));
  for (Index snapshot = 0; snapshot < settings.snapshots; ++snapshot) {
    while (solver.time() < settings.time_of(snapshot)) {
      solver.step_towards(settings.time_of(snapshot), settings.cfl);
      if (spectrum && snapshot > 0) spectrum->add(solver);
      if (after_step) after_step(solver);
    }
    if (spectrum && snapshot == 0) spectrum->begin(solver);
    const Velocity coarse =
        settings.out_size ? resampled(solver.velocity(), settings.size, *settings.out_size) : Velocity();
    const Velocity& velocity = settings.out_size ? coarse : solver.velocity();
    if (file) file->write(snapshot, velocity);
    if (on_snapshot && !on_snapshot(snapshot, velocity) && !file && !spectrum) break;
  }
  if (file) file->commit();
  if (spectrum) spectrum->commit();
  return solver.budget();
}

}  // namespace whorl::les
