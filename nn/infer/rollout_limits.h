// Telling a rollout that blows up from a flow that grows.
#pragma once

#include <whorl/io/loading/examples.h>
#include <whorl/nn/infer/trained_model.h>

#include <optional>

namespace whorl::nn {

/// Where a rollout has left its limits. Values are in physical units.
struct BlowUp {
  Index step = 0;  ///< Counted from 1.
  Index channel = 0;
  double value = 0;   ///< The channel's farthest value in that step, which may be infinite.
  double lowest = 0;  ///< The channel's range in the training data and the starting frames.
  double highest = 0;

  /// Returns words such as "at step 31, u reaches 250, though the data lies between -1 and 1".
  std::string describe(const TrainedModel& model) const;
};

/// Each channel may leave the range of the training data and the starting frames by 20 times that range's width.
class RolloutLimits {
 public:
  /// The rollout starts from this one of the examples.
  RolloutLimits(const TrainedModel& model, const io::detail::Examples& examples, Index example);
  /// The rollout starts from these frames, which are normalised and stacked along the channels.
  RolloutLimits(const TrainedModel& model, std::span<const float> history);

  /// Returns a range of physical values for each channel, within which no rollout blows up, wherever it starts.
  static std::vector<std::pair<double, double>> safe_ranges(const TrainedModel& model);

  /// Checks any cells of a predicted frame, which are normalised and channels last. Values count unless they are NaN in
  /// `start`, which holds the same cells of the last starting frame.
  std::optional<BlowUp> check(Index step, std::span<const float> values, std::span<const float> start) const;

 private:
  struct Channel {
    double lowest;
    double highest;
    double offset;
    double scale;

    /// A constant channel has no width, so the unit in which the model sees it stands in.
    double width() const { return highest > lowest ? highest - lowest : scale; }
    void include(double value);
  };

  /// Takes the ranges of the training data alone.
  explicit RolloutLimits(const TrainedModel& model);

  std::vector<Channel> channels_;
};

/// Runs a next-step model on its own output for so many steps, from the data's first frames, until it blows up.
std::optional<BlowUp> find_blow_up(const TrainedModel& model, const io::Dataset& data, Index steps, Device device);

}  // namespace whorl::nn
