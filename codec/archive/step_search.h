// Finds the quantisation step that gives a VRMSE.
#pragma once

#include <optional>

namespace whorl::codec {

/// The error grows roughly as a power of the step, so this is the secant method on their logarithms.
class StepSearch {
 public:
  /// The error must not exceed `limit`. The search aims at a share of that.
  StepSearch(double limit, double aim, double first_step) : limit_(limit), aim_(aim * limit), step_(first_step) {}

  /// Returns the step to try next.
  double step() const { return step_; }
  /// Takes the error that this step gave.
  void learn(double vrmse);

  /// Returns the largest step that has kept the limit.
  std::optional<double> safe_step() const { return below_ ? std::optional(below_->step) : std::nullopt; }

 private:
  struct Point {
    double step;
    double vrmse;
  };

  double limit_;
  double aim_;
  double step_;
  std::optional<Point> last_;
  std::optional<Point> below_;
  std::optional<Point> above_;
};

}  // namespace whorl::codec
