#include <fmt/format.h>
#include <whorl/core/progress_meter.h>
#include <whorl/io/select/statistics.h>
#include <whorl/nn/infer/prediction.h>
#include <whorl/nn/infer/rollout_limits.h>

#include <algorithm>
#include <cmath>

namespace whorl::nn {
namespace {

constexpr double allowed_widths = 20;

}  // namespace

std::string BlowUp::describe(const TrainedModel& model) const {
  const std::string& name = model.channels.at(channel);
  if (!std::isfinite(value)) return fmt::format("at step {}, {} overflows", step, name);
  return fmt::format("at step {}, {} reaches {:.6g}, though the data lies between {:.6g} and {:.6g}", step, name, value,
                     lowest, highest);
}

void RolloutLimits::Channel::include(double value) {
  lowest = std::min(lowest, value);
  highest = std::max(highest, value);
}

RolloutLimits::RolloutLimits(const TrainedModel& model) {
  const io::Normalization& normalization = model.normalization;
  for (Index c = 0; c < model.network->architecture().channels; ++c) {
    const double offset = normalization.offset.empty() ? 0 : normalization.offset[c];
    const double scale = normalization.scale.empty() ? 1 : normalization.scale[c];
    // If a model does not record its training data's range, its normalisation hints at it.
    const auto [lowest, highest] =
        model.ranges.empty() ? std::pair(offset - 2 * scale, offset + 2 * scale) : model.ranges[c];
    channels_.push_back({.lowest = lowest, .highest = highest, .offset = offset, .scale = scale});
  }
}

RolloutLimits::RolloutLimits(const TrainedModel& model, const io::detail::Examples& examples, Index example)
    : RolloutLimits(model) {
  for (Index frame = 0; frame < examples.task().history; ++frame) {
    const std::vector<io::Moments> moments =
        io::measure(examples.data().subset({.first = examples.sample(example, frame), .count = 1}));
    for (std::size_t c = 0; c < channels_.size(); ++c) {
      if (moments[c].count == 0) continue;
      channels_[c].include(moments[c].min);
      channels_[c].include(moments[c].max);
    }
  }
}

RolloutLimits::RolloutLimits(const TrainedModel& model, std::span<const float> history) : RolloutLimits(model) {
  for (std::size_t i = 0; i < history.size(); ++i) {
    Channel& channel = channels_[i % channels_.size()];
    channel.include(history[i] * channel.scale + channel.offset);
  }
}

std::vector<std::pair<double, double>> RolloutLimits::safe_ranges(const TrainedModel& model) {
  std::vector<std::pair<double, double>> ranges;
  for (const Channel& channel : RolloutLimits(model).channels_) {
    const double margin = (allowed_widths - 1) * channel.width();  // One width is left for a mean profile.
    ranges.emplace_back(channel.lowest - margin, channel.highest + margin);
  }
  return ranges;
}

std::optional<BlowUp> RolloutLimits::check(Index step, std::span<const float> values,
                                           std::span<const float> start) const {
  for (Index c = 0; c < std::ssize(channels_); ++c) {
    const auto [lowest, highest, offset, scale] = channels_[c];
    const double middle = (lowest + highest) / 2;
    double farthest = middle;
    for (Index i = c; i < std::ssize(values); i += std::ssize(channels_)) {
      if (std::isnan(start[i])) continue;
      // A mean profile is left out, since it moves a value by less than one width.
      const double value = std::isnan(values[i]) ? HUGE_VAL : values[i] * scale + offset;
      if (std::abs(value - middle) > std::abs(farthest - middle)) farthest = value;
    }
    if (std::abs(farthest - middle) > (allowed_widths + 0.5) * channels_[c].width())
      return BlowUp{.step = step, .channel = c, .value = farthest, .lowest = lowest, .highest = highest};
  }
  return std::nullopt;
}

std::optional<BlowUp> find_blow_up(const TrainedModel& model, const io::Dataset& data, Index steps, Device device) {
  io::TaskSpec task = model.task();
  task.horizon = 0;
  const io::detail::Examples starts(data, task);
  const RolloutLimits limits(model, starts, 0);
  ProgressMeter meter("Checking a long rollout", steps);
  const TiledModel tiled(model, data, starts.sample(0), device);
  Prediction prediction(tiled, starts, 0, steps);
  std::optional<BlowUp> blow_up;
  for (Index step = 1; step <= steps && !blow_up; ++step) {
    prediction.next([&](const Prediction::Tile& tile) {
      if (!blow_up) blow_up = limits.check(step, tile.values, tile.last_frame);
    });
    meter.advance();
  }
  return blow_up;
}

}  // namespace whorl::nn
