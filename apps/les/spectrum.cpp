#include <fmt/format.h>
#include <whorl/apps/les/spectrum.h>

#include <cmath>

namespace whorl::les {

std::vector<double> spectrum_of(const Solver& solver, Convention convention) {
  const std::vector<Mode>& modes = solver.modes();
  const double highest = modes.back().k[0];
  std::vector<double> shells(static_cast<std::size_t>(highest));
  for (std::size_t m = 0; m < modes.size(); ++m) {
    // No mode lies halfway between two shells.
    const double shell = std::sqrt(modes[m].k_squared()) - 0.5;
    if (shell < 0 || shell > highest) continue;
    const double weight = convention == Convention::flexi && modes[m].k[0] == 0 ? 2 : 1;
    shells[static_cast<std::size_t>(shell)] += weight * modes[m].energy(solver.coefficients()[m]);
  }
  return shells;
}

void SpectrumFile::begin(const Solver& solver) {
  first_time_ = last_time_ = solver.time();
  mean_ = spectrum_of(solver, Convention::textbook);
}

void SpectrumFile::add(const Solver& solver) {
  const std::vector<double> now = spectrum_of(solver, Convention::textbook);
  const double share = (solver.time() - last_time_) / (solver.time() - first_time_);
  for (std::size_t shell = 0; shell < now.size(); ++shell) mean_[shell] += share * (now[shell] - mean_[shell]);
  last_time_ = solver.time();
}

void SpectrumFile::commit() {
  std::string text = "k,E\n";
  for (std::size_t shell = 0; shell < mean_.size(); ++shell)
    text += fmt::format("{},{:.6g}\n", shell + 1, mean_[shell]);
  file_.write_at(0, std::as_bytes(std::span(text)));
  file_.commit();
}

}  // namespace whorl::les
