#include <fmt/ranges.h>
#include <whorl/core/check.h>
#include <whorl/io/loading/examples.h>
#include <whorl/io/loading/gaussian.h>

#include <algorithm>

namespace whorl::io::detail {

void fail_without_windows(const Dataset& data, const TaskSpec& task, const std::string& which,
                          const std::string& advice) {
  const Timeline timeline(data, 1);
  const Index longest = timeline.longest();
  require(
      timeline.uneven_steps() == 0,
      "A window spans {} time steps, but the times of {} are so uneven that at most {} follow one another evenly.{}",
      task.span(), which, longest, advice);
  require(longest > 1 || data.size() == 1,
          "No two samples of {} are known to follow each other in time. If an axis holds one trajectory, mark it with "
          "t in {}. Give {} times if each file or group is one step later than the one before.",
          which, "axes"_option, "files"_option);
  fail<InputError>(
      "{} frames in and {} out, at a stride of {}, span {} time steps, but the longest trajectory in {} has {}.{}",
      task.history, task.horizon, task.stride, task.span(), which, longest, advice);
}

Examples::Examples(Dataset data, TaskSpec task)
    : data_(std::move(data)), task_(std::move(task)), conditions_(data_, task_.conditioning) {
  require(std::ranges::count(std::array{task_.steps_in_time(), task_.filters_input(), task_.has_numeric_targets()},
                             true) <= 1,
          "A task can step in time, filter its input or have numeric targets, but only one of these.");
  if (task_.steps_in_time()) {
    require(task_.history > 0 && task_.stride > 0 && task_.horizon >= 0,
            "A task's history and stride must be positive, and its horizon cannot be negative.");
    if (timeline_.emplace(data_, task_.span()).windows() == 0) fail_without_windows(data_, task_, "the data");
  } else {
    require(task_.history == 1 && task_.horizon == 1, "Only a next-step task has a history and a horizon.");
  }
  require(!task_.filters_input() || task_.sigma > 0, "A task's filter needs a positive sigma.");
  if (task_.has_numeric_targets()) {
    const std::vector<std::string>& found = targets_.emplace(data_, task_.data_sets).names();
    require(found == task_.targets, "{} has the targets {}, but the model predicts {}.", data_.file_of(0),
            fmt::join(found, ", "), fmt::join(task_.targets, ", "));
  }
}

Index Examples::sample(Index example, Index frame) const {
  return timeline_ ? timeline_->sample(example, (first_frame_ + frame) * task_.stride) : example;
}

Examples Examples::of_inputs() const {
  // NOLINTNEXTLINE(bugprone-unchecked-optional-access): only a task with inputs asks
  Examples inputs(conditions_.inputs().value(), {});
  if (!timeline_) return inputs;
  inputs.task_ = {.in_time = true, .history = 0, .horizon = task_.horizon, .stride = task_.stride};
  inputs.timeline_ = timeline_;
  inputs.first_frame_ = task_.history - 1;
  return inputs;
}

Index Examples::conditioned_steps(Index example) const {
  return timeline_ ? timeline_->steps_after(example) / task_.stride + 2 - task_.history : 1;
}

Index Examples::conditioning_sample(Index example, Index step) const {
  return sample(example, task_.history - 1 + std::min(step, conditioned_steps(example) - 1));
}

std::span<const double> Examples::numbers(Index example) const {
  return targets_ ? targets_->of(example) : std::span<const double>();
}

void Examples::read_frames(const Crop& crop, Range frames, const Normalization& normalization, float* values) const {
  if (frames.count == 0) return;
  const CellIndices indices = wrapped_indices(crop.box, data_.extent(sample(crop.example)), crop.mirrored);
  if (frames.count == 1) {
    gather_cells(data_, sample(crop.example, frames.first), indices, normalization, values);
    return;
  }
  const Shape shape = shape_of(crop);
  std::vector<float> one(shape.size());
  for (Index frame = 0; frame < frames.count; ++frame) {
    gather_cells(data_, sample(crop.example, frames.first + frame), indices, normalization, one.data());
    for (Index cell = 0; cell < shape.cells(); ++cell) {
      for (Index c = 0; c < shape.c; ++c) values[(cell * frames.count + frame) * shape.c + c] = one[cell * shape.c + c];
    }
  }
}

void Examples::read_input(const Crop& crop, const Normalization& normalization, float* values) const {
  if (task_.filters_input()) {
    read_filtered(data_, crop.example, crop.box, crop.mirrored, task_.sigma, task_.periodic, normalization, values);
  } else {
    read_frames(crop, {.count = task_.history}, normalization, values);
  }
}

void Examples::read_target(const Crop& crop, const Normalization& normalization, float* values) const {
  if (!targets_) {
    read_frames(crop, {.first = timeline_ ? task_.history : 0, .count = task_.horizon}, normalization, values);
    return;
  }
  const Normalization& scaling = task_.target_normalization;
  for (std::size_t i = 0; const double number : numbers(crop.example)) {
    values[i] = static_cast<float>(scaling.scale.empty() ? number : (number - scaling.offset[i]) / scaling.scale[i]);
    ++i;
  }
}

}  // namespace whorl::io::detail
