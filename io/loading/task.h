#pragma once

#include <whorl/io/select/dataset.h>

namespace whorl::io {

/// What a model is given, and what it should make of that. docs/surrogates.md describes each kind.
struct Task {
  enum class Kind : std::uint8_t { autoencode, next_step, defilter, regress };

  Kind kind = Kind::autoencode;

  // Next step. Frames lie side by side in the channels, the earliest first.
  Index history = 1;  ///< The frames of an input,
  Index horizon = 1;  ///< and of a target.
  Index stride = 1;   ///< Stored time steps from one frame to the next.

  // Defilter.
  double sigma = 0;    ///< The Gaussian's standard deviation, in cells.
  AxisSet periodic{};  ///< It wraps round these axes, and is mirrored at the others' ends.

  // Regress.
  std::vector<std::string> data_sets;
  std::vector<std::string> targets;  ///< A name for each number that those hold for a sample.
  Normalization target_normalization;

  /// Finds the targets in the data's files, and measures them.
  static Task regression(const Dataset& data, const std::vector<std::string>& data_sets);

  Shape input_shape(const Shape& fields) const { return fields.with_channels(fields.c * history); }
  Shape target_shape(const Shape& fields) const;

  /// The stored time steps from an example's first frame to its last, both included.
  Index span() const { return kind == Kind::next_step ? (history + horizon - 1) * stride + 1 : 1; }
  /// One for each sample, or for each window that lies within a trajectory.
  Index examples_in(const Dataset& data) const;

  bool operator==(const Task&) const = default;
};

/// For Whorl's own use: in the order of `Task::Kind`, as `--task` has them.
inline constexpr std::array task_names{"autoencode", "next-step", "defilter", "regress"};

}  // namespace whorl::io
