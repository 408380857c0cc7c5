#include <fmt/ranges.h>
#include <whorl/core/check.h>
#include <whorl/io/layouts/axes.h>
#include <whorl/io/select/block.h>
#include <whorl/io/select/times.h>
#include <whorl/io/support/safetensors.h>
#include <whorl/io/support/shell_word.h>
#include <whorl/workflows/infer/frame_times.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <limits>

namespace whorl::workflows {
namespace {

/// The time between two frames that are one step of a task apart.
struct FrameSpacing {
  /// Solvers with an adaptive step write their frames only roughly evenly, so 5% make no difference.
  bool fits(double time_step) const { return std::abs(time - time_step) <= 0.05 * std::abs(time_step) + rounding; }

  double time = 0;
  double rounding = 0;  ///< How far `time` may be off because the file stores float32.
  Index sample = 0;     ///< Where it was measured.
};

double rounding_between(double first, double last) {
  const auto is_float = [](double time) { return static_cast<float>(time) == time; };
  const double size = std::max(std::abs(first), std::abs(last));
  return is_float(first) && is_float(last) ? size * std::numeric_limits<float>::epsilon() : 0;
}

/// Returns the mean of the intervals, without those far from their median, such as the gap at a restart.
double usual_interval(std::vector<double> intervals, double rounding) {
  std::ranges::sort(intervals);
  const double median = intervals[(intervals.size() - 1) / 2];
  std::erase_if(intervals,
                [&](double interval) { return std::abs(interval - median) > std::abs(median) / 2 + rounding; });
  double sum = 0;
  for (const double interval : intervals) sum += interval;
  return sum / static_cast<double>(intervals.size());
}

/// Returns the spacing of each trajectory in which time passes. `times` may be empty.
std::vector<FrameSpacing> spacings_in(const io::Dataset& data, const std::vector<double>& times, Index stride) {
  std::vector<FrameSpacing> spacings;
  if (times.empty()) return spacings;
  const io::detail::Timeline pairs(data, 2);
  for (Index pair = 0; pair < pairs.windows();) {
    const Index first = pairs.sample(pair, 0);
    Index last = first;
    std::vector<double> intervals;
    for (; pair < pairs.windows() && pairs.sample(pair, 0) == last; ++pair) {
      const Index next = pairs.sample(pair, 1);
      intervals.push_back(times[next] - times[last]);
      last = next;
    }
    const double steps = static_cast<double>(intervals.size()) / static_cast<double>(stride);
    const double rounding = rounding_between(times[first], times[last]);
    const double time = usual_interval(std::move(intervals), rounding) * static_cast<double>(stride);
    if (time != 0) spacings.push_back({time, rounding / steps, first});
  }
  return spacings;
}

std::string describe_misfit(const io::Dataset& data, const FrameSpacing& spacing, Index stride, double time_step) {
  return fmt::format("One step of the model takes the time {:.6g}, but the frames of {} are {:.6g} apart{}.", time_step,
                     data.file_of(spacing.sample), spacing.time,
                     stride > 1 ? fmt::format(" at a stride of {}", stride) : "");
}

std::string advice_on_units(const FrameSpacing& spacing) {
  return fmt::format("If the times are only in other units than in training, give {} {:.6g}.", "time-step"_option,
                     spacing.time);
}

/// Returns how to read frames that are one step of the model apart.
std::string advice_on_slice(const nn::TrainedModel& model, const io::Dataset& data, const FrameSpacing& spacing,
                            double time_step) {
  const io::Selection& selection = data.selection();
  // A stated step in time replaces both the slice's own and the one that was taken from training.
  const auto present = static_cast<double>(nn::time_step_of(selection) * model.application.time_step);
  const double step = std::round(present * time_step / spacing.time);
  if (step < 1 || !spacing.fits(time_step * present / step))
    return "No slice of these frames fits. Train a model on data with this spacing.";
  const std::size_t time = selection.axes.find('t');
  if (time == std::string::npos) return fmt::format("Give {} one snapshot in every {}.", "data"_option, step);
  Words ranges = io::detail::ranges_of(selection.slice, selection.axes);
  Words parts = io::detail::split(ranges[time], ':');
  parts.resize(2);
  ranges[time] = fmt::format("{}:{}:{}", parts[0], parts[1], step);
  while (model.reading.slice.empty() && ranges.back() == ":") ranges.pop_back();
  return fmt::format("{} {} reads frames that fit.", "slice"_option,
                     io::shell_word(fmt::to_string(fmt::join(ranges, ","))));
}

void require_fit(const nn::TrainedModel& model, const io::Dataset& data, const FrameSpacing& spacing,
                 double time_step) {
  if (spacing.fits(time_step)) return;
  fail<InputError>("{} {} {}", describe_misfit(data, spacing, model.task().stride, time_step),
                   advice_on_slice(model, data, spacing, time_step), advice_on_units(spacing));
}

/// Numbers the frames as the first array does, of which a slice may have taken a part.
FrameTimes numbered_rollout(const io::Dataset& data, const io::TaskSpec& task) {
  FrameTimes frames{.letter = 't', .first_number = task.history * task.stride, .number_step = task.stride};
  const io::detail::Block& block = data.blocks().front();
  for (const io::detail::Field::Axis& axis : block.fields.front().axes) {
    if (axis.letter < 0 || block.letters[axis.letter] != 't') continue;
    frames.first_number = axis.steps.first + frames.first_number * axis.steps.step;
    frames.number_step *= axis.steps.step;
  }
  return frames;
}

}  // namespace

Option time_step_option(std::optional<double>& time_step) {
  return number("time-step", "TIME", time_step, Limits<double>{},
                "For next-step: the time that one step takes, in this data's units. Default: that of training");
}

std::optional<double> time_step_in(const io::Dataset& data, const io::TaskSpec& task) {
  const std::vector<FrameSpacing> spacings = spacings_in(data, io::times_of(data), task.stride);
  if (spacings.empty()) return std::nullopt;
  const double time = std::ranges::min(spacings, {}, &FrameSpacing::rounding).time;
  const bool is_shared = std::ranges::all_of(spacings, [&](const FrameSpacing& other) { return other.fits(time); });
  return is_shared ? std::optional(time) : std::nullopt;
}

std::optional<double> time_step_of(const nn::TrainedModel& model, const std::string& model_file,
                                   const io::Dataset& data, std::optional<double> given) {
  const bool steps_in_time = model.task().steps_in_time();
  if (given) {
    require(steps_in_time, "{} is for a model of {} next-step.", "time-step"_option, "task"_option);
    require(*given > 0, "{} must be above 0.", "time-step"_option);
    require(!io::times_of(data).empty(), "{} is for data with times, and this data has none.", "time-step"_option);
    return given;
  }
  if (!steps_in_time) return std::nullopt;
  const auto metadata = io::read_safetensors(model_file).metadata;
  const auto stored = metadata.find(time_step_key);
  const double time_step = stored == metadata.end() ? 0 : std::strtod(stored->second.c_str(), nullptr);
  return time_step != 0 ? std::optional(time_step) : std::nullopt;
}

void require_time_step(const nn::TrainedModel& model, const io::Dataset& data, std::optional<double> time_step) {
  if (!time_step) return;
  for (const FrameSpacing& spacing : spacings_in(data, io::times_of(data), model.task().stride))
    require_fit(model, data, spacing, *time_step);
}

void require_validation_time_step(const io::Dataset& validation, const io::TaskSpec& task, double time_step) {
  for (const FrameSpacing& spacing : spacings_in(validation, io::times_of(validation), task.stride)) {
    require(spacing.fits(time_step), "{} Give {} with the spacing of the training data.",
            describe_misfit(validation, spacing, task.stride, time_step), "val-data"_option);
  }
}

FrameTimes times_of_rollout(const Context& context, const nn::TrainedModel& model, const io::detail::Examples& starts,
                            Index steps, std::optional<double> time_step) {
  const io::Dataset& data = starts.data();
  const io::TaskSpec& task = starts.task();
  FrameTimes frames = numbered_rollout(data, task);
  const std::vector<double> times = io::times_of(data);
  if (times.empty()) return frames;

  const Index first = starts.sample(0);
  const double start = times[starts.sample(0, task.history - 1)];
  if (time_step && start != times[first]) {
    const auto intervals = static_cast<double>(task.history - 1);
    require_fit(model, data,
                {(start - times[first]) / intervals, rounding_between(times[first], start) / intervals, first},
                *time_step);
  }
  const std::vector<FrameSpacing> spacings = spacings_in(data, times, task.stride);
  if (const auto own = std::ranges::find(spacings, first, &FrameSpacing::sample); own != spacings.end()) {
    if (!time_step) time_step = own->time;
    if (task.history == 1 && !own->fits(*time_step)) {
      context.say(fmt::format("{} The predicted times follow the model. {}",
                              describe_misfit(data, *own, task.stride, *time_step), advice_on_units(*own)));
    }
  }
  for (Index step = 1; step <= steps && time_step; ++step)
    frames.times.push_back(start + static_cast<double>(step) * *time_step);
  return frames;
}

}  // namespace whorl::workflows
