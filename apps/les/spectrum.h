// Energy spectra, in shells of width 1 round k = 1, 2, ... up to the highest wavenumber that the solver keeps.
#pragma once

#include <whorl/apps/les/solver.h>
#include <whorl/io/support/atomic_file.h>

namespace whorl::les {

/// FLEXI's convention counts the modes with no wavenumber along x twice.
enum class Convention : std::uint8_t { textbook, flexi };

std::vector<double> spectrum_of(const Solver& solver, Convention convention);

/// Writes the time average of the textbook spectrum, as CSV with the columns k and E.
class SpectrumFile {
 public:
  explicit SpectrumFile(const std::filesystem::path& path) : file_(path) {}

  void begin(const Solver& solver);
  /// Call this after each step.
  void add(const Solver& solver);
  void commit();

 private:
  io::AtomicFile file_;
  double first_time_ = 0;
  double last_time_ = 0;
  std::vector<double> mean_;
};

}  // namespace whorl::les
