// How samples are paired into examples: what a model is given, and what it must predict.
#pragma once

#include <whorl/io/loading/conditioning.h>

#include <string>
#include <vector>

namespace whorl::io {

class Dataset;

/// Describes the input and the target of an example. By default both are the same sample, as for an autoencoder.
struct TaskSpec {
  // For a task that steps in time. A frame is one time step; frames are stacked along the channels, earliest first.
  bool in_time = false;
  Index history = 1;  ///< The number of frames in an input.
  Index horizon = 1;  ///< The number of frames in a target.
  Index stride = 1;   ///< The number of stored time steps from one frame to the next.

  // For a task that filters its input.
  double sigma = 0;    ///< The Gaussian filter's standard deviation in cells, or 0 for no filter.
  AxisSet periodic{};  ///< The filter wraps round these axes, and reflects at the ends of the others.

  // For a task with numeric targets.
  std::vector<std::string> data_sets;  ///< The HDF5 data sets that hold the targets.
  std::vector<std::string> targets;    ///< A name for each number that a sample has in `data_sets`.
  Normalization target_normalization;

  Conditioning conditioning;  ///< What the model is told beside its input. A step in time gets that of its start.

  /// Returns the task of predicting the numbers in `data_sets`, normalised by their statistics over `data`.
  static TaskSpec regression(const Dataset& data, const std::vector<std::string>& data_sets);

  /// Whether the target is the frames that follow the input's frames in time.
  bool steps_in_time() const { return in_time; }
  /// Whether the input is the target smoothed by a Gaussian filter.
  bool filters_input() const { return sigma != 0; }
  /// Whether the target is a few numbers for each sample, and not a field.
  bool has_numeric_targets() const { return !data_sets.empty(); }
  /// Whether the target equals the input, so that a batch needs only one tensor for both.
  bool target_is_input() const { return !steps_in_time() && !filters_input() && !has_numeric_targets(); }

  /// Returns the name under which model files store this way of pairing, such as "next-step".
  std::string name() const;

  /// Return the shapes of a batch's tensors, given the shape `fields` of a batch of single frames.
  Shape input_shape(const Shape& fields) const { return fields.with_channels(fields.c * history); }
  Shape target_shape(const Shape& fields) const;

  /// Returns the number of stored time steps from an example's first frame to its last, both included.
  Index span() const { return steps_in_time() ? (history + horizon - 1) * stride + 1 : 1; }
  /// Returns the number of examples: one for each sample, or one for each time window within a trajectory.
  Index examples_in(const Dataset& data) const;

  bool operator==(const TaskSpec&) const = default;
};

}  // namespace whorl::io
