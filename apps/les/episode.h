// whorl-les as an environment of `whorl rl`: a flow whose Smagorinsky constant is set for each element, at each step.
#pragma once

#include <whorl/apps/les/solver.h>

#include <span>
#include <string>

namespace whorl::les {

/// Each member is a key of the parameter file. The defaults are Relexi's smaller case.
struct Parameters {
  Index size = 32;
  Index elements = 64;  ///< Must be the cube of a whole number.
  Index points = 6;
  double high_pass = 0;  ///< The state holds only the modes whose |k| is at least this.
  double viscosity = 1e-3;
  double later_viscosity = viscosity;  ///< In the second half of the episode.
  double energy = 1.2;
  Index actions = 50;
  double interval = 0.1;
  double cfl = 0.7;
  Index threads = 1;

  static Parameters read(const std::string& path);
  Index elements_along_axis() const;
};

/// Reads a start state onto the solver's grid. Throws unless it is an incompressible flow in a periodic cube.
Velocity read_start_state(const std::string& name, Index size);

class Episode {
 public:
  Episode(const Parameters& parameters, const Velocity& start);

  /// Returns the velocity in the layout (variable, i, j, k, element), with i along x. Elements are numbered along x
  /// first.
  std::span<const float> state();

  /// Advances the flow to the time of the next action, with one Smagorinsky constant for each element.
  void advance(std::span<const double> constants);
  bool is_over() const { return actions_taken_ == parameters_.actions; }

  Solver& solver() { return solver_; }

 private:
  Parameters parameters_;
  Solver solver_;
  Fourier sampling_;                    // transforms onto the elements' points
  std::vector<std::size_t> sampled_;    // the solver's mode for each mode of `sampling_`
  std::vector<std::uint32_t> sources_;  // the point of `sampling_`'s grid for each value of one variable
  Field component_;
  std::vector<float> state_;
  Index actions_taken_ = 0;
};

}  // namespace whorl::les
