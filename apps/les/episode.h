// whorl-les as an environment of `whorl rl`: a flow whose Smagorinsky constant is set for each element, at each step.
#pragma once

#include <whorl/apps/les/solver.h>

#include <span>
#include <string>

namespace whorl::les {

/// Each is a key of the parameter file. The defaults are Relexi's smaller case.
struct Parameters {
  Index size = 32;
  Index elements = 64;  ///< A cube.
  Index points = 6;
  double viscosity = 1e-3;
  double energy = 1.2;
  Index actions = 50;
  double interval = 0.1;
  double cfl = 0.7;
  Index threads = 1;

  static Parameters read(const std::string& path);
  Index elements_along_axis() const;
};

/// On the solver's grid. Refuses a field that is not an incompressible flow in a periodic cube.
Velocity read_start_state(const std::string& name, Index size);

class Episode {
 public:
  Episode(const Parameters& parameters, const Velocity& start);

  /// Variable, i (along x), j, k, element. Elements are numbered along x first.
  std::span<const float> state();

  /// Goes on to the next action's time, with one constant for each element.
  void advance(std::span<const double> constants);
  bool is_over() const { return actions_taken_ == parameters_.actions; }

  Solver& solver() { return solver_; }

 private:
  Parameters parameters_;
  Solver solver_;
  Fourier sampling_;                    // onto the elements' points
  std::vector<std::size_t> sampled_;    // the solver's mode for each of those
  std::vector<std::uint32_t> sources_;  // the point of that grid for each value of one variable
  Field component_;
  std::vector<float> state_;
  Index actions_taken_ = 0;
};

}  // namespace whorl::les
