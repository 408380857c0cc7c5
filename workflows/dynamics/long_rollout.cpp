#include <whorl/core/progress_meter.h>
#include <whorl/nn/infer/prediction.h>
#include <whorl/nn/infer/rollout_limits.h>
#include <whorl/workflows/dynamics/long_rollout.h>
#include <whorl/workflows/report/flow_statistics.h>

namespace whorl::workflows {
namespace {

/// A trajectory with so many frames has statistics of its own, so the model need not go beyond it.
constexpr Index ample_leads = 100;
constexpr Index most_animated_pixels = Index{1} << 19;

/// The mean and the r.m.s. of each value over time.
class FieldMoments {
 public:
  explicit FieldMoments(const Shape& shape) : shape_(shape), moments_(shape.size()) {}

  void add(const physics::Fields& frame) {
    for (std::size_t i = 0; i < moments_.size(); ++i) {
      if (!std::isnan(frame.values[i])) moments_[i].merge({.count = 1, .mean = frame.values[i]});
    }
  }

  void store_in(LongRollout::History& history) const {
    history.mean = history.rms = {.shape = shape_};
    for (const io::Moments& value : moments_) {
      history.mean.values.push_back(value.count > 0 ? static_cast<float>(value.mean) : NAN);
      history.rms.values.push_back(value.count > 0 ? static_cast<float>(value.std()) : NAN);
    }
  }

 private:
  Shape shape_;
  std::vector<io::Moments> moments_;
};

/// Returns each channel's correlation about a mean field, averaged over those that vary.
double correlation_of(const physics::Fields& a, const physics::Fields& b, const physics::Fields& mean) {
  io::Moments channels;
  for (Index c = 0; c < mean.shape.c; ++c) {
    std::array<double, 3> sums{};
    for (Index i = c; i < mean.shape.size(); i += mean.shape.c) {
      const auto [x, y] = std::pair<double, double>(a.values[i] - mean.values[i], b.values[i] - mean.values[i]);
      if (!std::isnan(x + y)) sums = {sums[0] + x * y, sums[1] + x * x, sums[2] + y * y};
    }
    if (sums[1] * sums[2] > 0) channels.merge({.count = 1, .mean = sums[0] / std::sqrt(sums[1] * sums[2])});
  }
  return channels.count > 0 ? channels.mean : NAN;
}

/// Returns half the mean square of some channels together, which for a velocity is its kinetic energy.
double energy_of(const physics::Fields& frame, std::span<const Index> channels, std::span<const double> offsets) {
  double energy = 0;
  for (const Index c : channels) {
    double squares = 0;
    double count = 0;
    for (Index i = c; i < frame.shape.size(); i += frame.shape.c) {
      if (std::isnan(frame.values[i])) continue;
      squares += (frame.values[i] + offsets[c]) * (frame.values[i] + offsets[c]);
      ++count;
    }
    energy += squares / count / 2;
  }
  return energy;
}

Index most_varying(const physics::Fields& rms, const io::Normalization& normalization) {
  const auto relative = [&](Index i) {
    return std::fmax(rms.values[i], -1) / (normalization.scale.empty() ? 1 : normalization.scale[i % rms.shape.c]);
  };
  Index best = 0;
  for (Index i = 1; i < rms.shape.size(); ++i) best = relative(i) > relative(best) ? i : best;
  return best;
}

}  // namespace

LongRollout::LongRollout(const nn::TrainedModel& trained, const Trajectory& trajectory, const Reconstructions& fields,
                         Index steps, Device device)
    : energy_channels(velocity_channels(fields.directions)) {
  const io::Dataset& samples = trajectory.starts.data();
  const io::Normalization& normalization = trained.normalization;
  const Shape shape = fields.truth().shape.with_samples(1);
  const io::Box whole{.size = shape.space()};
  const Index leads = std::min(trajectory.leads, steps);
  if (leads >= ample_leads) steps = leads;
  const auto in_units = [&](std::vector<float> values) {
    normalization.add_profile(1, whole, values.data());
    io::Normalization{.offset = std::vector<double>(normalization.scale.size()), .scale = normalization.scale}.restore(
        values);
    return physics::Fields{.shape = shape, .values = std::move(values)};
  };
  const auto truth_at = [&](Index lead) {
    return in_units(nn::read_box(samples, trajectory.sample_at(lead), whole, normalization));
  };

  FieldMoments of_data(shape);
  for (Index lead = 1; lead <= leads; ++lead) of_data.add(truth_at(lead));
  of_data.store_in(data);
  probe = most_varying(data.rms, normalization);
  if (fields.grid.axes().size() > 1)
    plane_gap = divide_up(steps, std::clamp<Index>(most_animated_pixels / plane.emplace(fields).pixels(), 8, 64));
  const Index late_frames = std::clamp<Index>((Index{1} << 22) / shape.size(), 1, 32);
  const auto record = [&](History& history, const physics::Fields& frame, Index lead, Index last) {
    const Index channel = probe % shape.c;
    history.energy.push_back(energy_of(frame, energy_channels, fields.offsets));
    history.probe.push_back(frame.values[probe] + fields.offsets[channel]);
    if (plane && (lead - 1) % plane_gap == 0)
      history.planes.push_back(plane->of(frame, channel, fields.offsets[channel]));
    const Index quarter = divide_up(last, 4);
    if (last - lead >= quarter || (last - lead) % divide_up(quarter, late_frames) != 0) return;
    history.late.values.insert(history.late.values.end(), frame.values.begin(), frame.values.end());
    history.late.shape = shape.with_samples(std::ssize(history.late.values) / shape.size());
  };

  const physics::Fields first = truth_at(0);
  const nn::RolloutLimits limits(trained, trajectory.starts, trajectory.start);
  const nn::TiledModel tiled(trained, samples, trajectory.sample_at(0), device);
  nn::Prediction prediction(tiled, trajectory.starts, trajectory.start, steps);
  FieldMoments of_model(shape);
  ProgressMeter meter("Following a long rollout", steps);
  for (Index lead = 1; lead <= steps; ++lead, meter.advance()) {
    physics::Fields frame{.shape = shape, .values = std::vector<float>(shape.size())};
    if (!has_blown_up) {
      prediction.next([&](const nn::Prediction::Tile& tile) {
        has_blown_up |= limits.check(lead, tile.values, tile.last_frame).has_value();
        place_tile(tile.box, tile.values, frame);
      });
    }
    if (!has_blown_up) {
      physics::mask_like(first, frame.values);
      frame = in_units(std::move(frame.values));
      record(model, frame, lead, steps);
      of_model.add(frame);
    }
    if (lead > leads) continue;
    const physics::Fields truth = truth_at(lead);
    record(data, truth, lead, leads);
    correlation_of_persistence.push_back(correlation_of(first, truth, data.mean));
    if (!has_blown_up) correlation.push_back(correlation_of(frame, truth, data.mean));
  }
  of_model.store_in(model);
}

}  // namespace whorl::workflows
