// Reads the input and the target of each example that a task makes from a data set.
#pragma once

#include <whorl/io/loading/conditions.h>
#include <whorl/io/loading/targets.h>
#include <whorl/io/loading/task_spec.h>
#include <whorl/io/loading/timeline.h>

#include <optional>

namespace whorl::io::detail {

/// The pairs of an input and a target that a task makes of some data. Safe to read from several threads.
class Examples {
 public:
  /// A box of an example's fields, which may wrap round a periodic edge.
  struct Crop {
    Index example;
    Box box;
    AxisSet mirrored{};
  };

  /// Throws an InputError if the data yields no example for this task.
  Examples(Dataset data, TaskSpec task);

  const Dataset& data() const { return data_; }
  const TaskSpec& task() const { return task_; }
  Index size() const { return timeline_ ? timeline_->windows() : data_.size(); }

  /// Returns the number of distinct frames in an example's input and target together.
  Index frames() const { return timeline_ ? task_.history + task_.horizon : 1; }
  /// Returns the sample that holds an example's frame. The input's frames are numbered before the target's.
  Index sample(Index example, Index frame = 0) const;
  /// Returns the sample whose conditions apply to a step from an example's input, counted from 0. Past the end of its
  /// trajectory, that is the last one that a step starts from.
  Index conditioning_sample(Index example, Index step = 0) const;
  /// Returns how many steps from an example's input start within its trajectory.
  Index conditioned_steps(Index example) const;
  const Conditions& conditions() const { return conditions_; }
  /// Returns the same examples, whose targets are the input fields of each step. The task must have such fields.
  Examples of_inputs() const;
  Crop whole(Index example) const { return {.example = example, .box = {.size = data_.extent(sample(example))}}; }
  /// Returns the shape of one frame of the box.
  Shape shape_of(const Crop& crop) const { return Shape::of(1, crop.box.size, std::ssize(data_.channels())); }

  // These write normalised values, channels last, with NaN where a value is masked.
  void read_input(const Crop& crop, const Normalization& normalization, float* values) const;
  void read_target(const Crop& crop, const Normalization& normalization, float* values) const;
  void read_frames(const Crop& crop, Range frames, const Normalization& normalization, float* values) const;

  /// Returns an example's numeric targets in physical units, or none if the task's target is a field.
  std::span<const double> numbers(Index example) const;

 private:
  Dataset data_;
  TaskSpec task_;
  Conditions conditions_;
  std::optional<Timeline> timeline_;
  std::optional<Targets> targets_;
  Index first_frame_ = 0;  // of a window, where the example starts
};

/// Throws an InputError that says why no time window of the task fits in the data. `which` names the data.
[[noreturn]] void fail_without_windows(const Dataset& data, const TaskSpec& task, const std::string& which,
                                       const std::string& advice = "");

}  // namespace whorl::io::detail
