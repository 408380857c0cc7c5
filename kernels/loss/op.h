// loss = scale * the sum of a penalty on prediction - target.
#pragma once

#include <whorl/kernels/table.h>

namespace whorl::kernels::loss {

enum class Kind : std::uint8_t {
  squared,  ///< e^2
  huber,    ///< e^2 / 2 up to |e| = delta, and linear from there
};

struct Problem {
  Kind kind = Kind::squared;
  float delta = 1;
  double scale = 1;
  View prediction;
  View target;  ///< The target and the mask are float32 even if the prediction is bfloat16.
  View mask;    ///< Optional. Values whose mask is 0 are ignored, even if they are NaN.
  View count;   ///< Optional: one float32 number, at least 1, by which `scale` is divided.

  /// Returns the final scale. It reads `count` as float32 in the device's memory, so only kernels may call it.
  constexpr double factor() const { return count.present() ? scale / *count.as() : scale; }
};

struct Forward {
  static constexpr std::string_view name = "loss.forward";
  Problem problem;
  Output loss;

  auto operands() { return std::tie(problem.prediction, problem.target, problem.mask, problem.count, loss); }
  constexpr const View& subject() const { return problem.prediction; }
  constexpr const Output& total() const { return loss; }
  std::vector<double> constants() const { return {static_cast<double>(problem.kind), problem.delta, problem.scale}; }
};

/// Computes the loss and its gradient in one pass, for dloss = 1.
struct WithGradient {
  static constexpr std::string_view name = "loss.with_gradient";
  Problem problem;
  Output loss;
  View dprediction;

  auto operands() {
    return std::tie(problem.prediction, problem.target, problem.mask, problem.count, loss, dprediction);
  }
  constexpr const View& subject() const { return problem.prediction; }
  constexpr const Output& total() const { return loss; }
  std::vector<double> constants() const { return {static_cast<double>(problem.kind), problem.delta, problem.scale}; }
};

struct Backward {
  static constexpr std::string_view name = "loss.backward";
  Problem problem;
  View dloss;
  Output dprediction;

  auto operands() {
    return std::tie(problem.prediction, problem.target, problem.mask, problem.count, dloss, dprediction);
  }
  constexpr const View& subject() const { return problem.prediction; }
};

}  // namespace whorl::kernels::loss
