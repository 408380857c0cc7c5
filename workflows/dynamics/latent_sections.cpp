#include <fmt/format.h>
#include <whorl/nn/infer/field_source.h>
#include <whorl/nn/infer/rollout.h>
#include <whorl/nn/models/latent_dynamics.h>
#include <whorl/nn/ops/layout.h>
#include <whorl/physics/patches.h>
#include <whorl/physics/time_series.h>
#include <whorl/workflows/dynamics/sections.h>
#include <whorl/workflows/dynamics/trajectory.h>
#include <whorl/workflows/report/html.h>
#include <whorl/workflows/report/plane.h>
#include <whorl/workflows/report/slices.h>

#include <numeric>

namespace whorl::workflows {
namespace {

constexpr Index largest_small_latent = 64;
constexpr Index most_shown_values = 6;
constexpr Index most_latent_leads = 500;

/// One series over time for each latent value.
using Series = std::vector<std::vector<double>>;

void append(const Tensor& latent, Series& series) {
  series.resize(latent.size());
  for (std::size_t i = 0; const float value : latent.values()) series[i++].push_back(value);
}

io::Moments moments_of(std::span<const double> values) {
  io::Moments moments;
  for (const double value : values) moments.merge({.count = 1, .mean = value});
  return moments;
}

class LatentPage {
 public:
  LatentPage(const Report& report, const io::Dataset& data, const Reconstructions& fields)
      : model_(report.model),
        reduced_(dynamic_cast<nn::LatentDynamics*>(model_.network.get())),
        autoencoder_(reduced_ != nullptr ? reduced_->autoencoder() : model_.autoencoder()),
        device_(report.device),
        fields_(fields),
        trajectory_(model_, data) {
    const Index leads = std::min(trajectory_.leads, most_latent_leads);
    for (Index lead = 1; lead <= leads; ++lead)
      append(autoencoder_.encode(with_parameters(frame_at(lead), lead)), encoded_);
    if (reduced_ != nullptr) {
      Tensor history = frame_at(0);
      for (Index lead = -1; lead > -model_.task().history; --lead) history = nn::concatenate(frame_at(lead), history);
      nn::Rollout rollout(*reduced_, history);
      for (Index lead = 0; lead < leads; ++lead)
        append(reduced_->to_latent(rollout.advance(conditions_at(lead))), stepped_);
    }
    shown_.resize(encoded_.size());
    std::iota(shown_.begin(), shown_.end(), 0);
    std::ranges::stable_sort(shown_, std::greater(), [&](Index i) { return moments_of(encoded_[i]).m2; });
    shown_.resize(std::min(std::ssize(shown_), most_shown_values));
  }

  std::string trajectories() const {
    std::vector<double> times = trajectory_.times(encoded_.front().size());
    const auto chart = [&](std::string title, std::string x_label, Index value, const auto& x_of) {
      Chart drawn{.title = std::move(title), .x = {.label = std::move(x_label)}, .y = {.label = name_of(value)}};
      drawn.lines.push_back({.name = "data, encoded", .x = x_of(encoded_), .y = encoded_[value], .colour = 6});
      if (!stepped_.empty())
        drawn.lines.push_back(
            {.name = "model", .x = x_of(stepped_), .y = stepped_[value], .dashed = true, .colour = 1});
      return drawn;
    };
    std::vector<Chart> charts;
    if (shown_.size() > 1)
      charts.push_back(
          chart("Phase portrait", name_of(shown_[0]), shown_[1], [&](const Series& all) { return all[shown_[0]]; }));
    std::vector<Words> rows{{"Latent value", "Of", "Strongest " + trajectory_.frequency_label, "r.m.s."}};
    for (const Index value : shown_) {
      charts.push_back(chart("Trajectory of " + name_of(value), trajectory_.time_label, value,
                             [&](const Series& /*all*/) { return times; }));
      for (const auto& [view, all] : {std::pair{"data", &encoded_}, {"model", &stepped_}}) {
        if (all->empty()) continue;
        const physics::PowerSpectrum spectrum((*all)[value], trajectory_.step);
        rows.push_back({name_of(value), view, html::figure(spectrum.peak), html::figure(spectrum.rms)});
      }
    }
    return html::section("The latent over time",
                         fmt::format("These are the {} of its {} values that vary most, after sample {}.",
                                     shown_.size(), encoded_.size(), fields_.first_sample + trajectory_.sample_at(0)),
                         html::in_a_grid(charts) + html::table(rows));
  }

  std::string modes() const {
    const physics::Rows pod = pod_modes();
    std::string body;
    for (Index rank = 0; rank < std::ssize(shown_); ++rank) {
      body += draw(fmt::format("Field of {}", name_of(shown_[rank])), field_of(shown_[rank]));
      if (rank < pod.count()) body += draw(fmt::format("POD mode {}", rank + 1), {pod[rank].begin(), pod[rank].end()});
    }
    return html::section(
        "What the latent values stand for",
        "Each field is the change that one r.m.s. of a value makes about the mean latent. The POD modes of "
        "this trajectory are scaled by their r.m.s. too, and their signs are arbitrary.",
        body);
  }

 private:
  static std::string name_of(Index value) { return fmt::format("z{}", value); }

  Tensor frame_at(Index lead) const {
    const io::Dataset& data = trajectory_.starts.data();
    return nn::source_of(data, trajectory_.sample_at(lead), model_.normalization, device_)({.size = field()});
  }
  Extent field() const { return autoencoder_.architecture().dense_field; }
  nn::Conditions conditions_at(Index lead) const {
    return {.parameters = nn::parameters_of(trajectory_.starts.conditions(), trajectory_.sample_at(lead), device_)};
  }
  Tensor with_parameters(const Tensor& x, Index lead) const {
    return autoencoder_.architecture().task.conditioning.channels() > 0 ? conditions_at(lead).after(x) : x;
  }

  std::vector<float> field_of(Index value) const {
    const auto decoded = [&](double times) {
      std::vector<float> latent;
      for (const std::vector<double>& series : encoded_) latent.push_back(static_cast<float>(moments_of(series).mean));
      latent[value] += static_cast<float>(times * moments_of(encoded_[value]).std());
      const Tensor given = Tensor::from_values({.c = std::ssize(latent)}, latent, device_);
      return autoencoder_.decode(with_parameters(given, 1), field()).values();
    };
    std::vector<float> change = decoded(1);
    std::ranges::transform(change, decoded(-1), change.begin(),
                           [](float above, float below) { return (above - below) / 2; });
    return change;
  }

  physics::Rows pod_modes() const {
    physics::Rows frames{.length = fields_.truth().shape.with_samples(1).size()};
    const Index leads = std::ssize(encoded_.front());
    const Index count = std::min(std::clamp<Index>((Index{1} << 24) / frames.length, 2, 256), leads);
    for (Index i = 0; i < count; ++i)
      std::ranges::copy(frame_at(1 + i * leads / count).values(), std::back_inserter(frames.values));
    physics::remove_mean(frames);
    physics::Rows modes = physics::leading_modes(frames, std::ssize(shown_));
    for (Index mode = 0; mode < modes.count(); ++mode) {
      const std::vector<float> weights =
          physics::project(frames, {.length = modes.length, .values = {modes[mode].begin(), modes[mode].end()}}).values;
      const auto rms = static_cast<float>(moments_of(std::vector<double>(weights.begin(), weights.end())).std());
      for (float& value : modes[mode]) value *= rms;
    }
    return modes;
  }

  /// Draws up to three channels of a normalised change of the field.
  std::string draw(const std::string& title, std::vector<float> change) const {
    const std::vector<double>& scales = model_.normalization.scale;
    io::Normalization{.offset = std::vector<double>(scales.size()), .scale = scales}.restore(change);
    physics::mask_like(fields_.truth(), change);
    const physics::Fields mode{.shape = fields_.truth().shape.with_samples(1), .values = std::move(change)};
    std::string pictures;
    for (Index c = 0; c < std::min<Index>(mode.shape.c, 3); ++c) {
      const std::string own = fmt::format("{}: {}", title, fields_.channels[c]);
      if (fields_.grid.axes().size() < 2) {
        Reconstructions line = fields_;
        line.views = {{.name = title, .fields = mode}};
        std::ranges::fill(line.offsets, 0);
        pictures += draw_line(line, c, own);
        continue;
      }
      const Plane plane(fields_);
      const ColourScale scale = ColourScale::about_zero(fields_.channel_label(c), plane.of(mode, c));
      pictures += fmt::format("<div>{}{}</div>", plane.picture(own, plane.of(mode, c), scale), scale.bar());
    }
    return fmt::format("<div class=\"slices\">{}</div>\n", pictures);
  }

  const nn::TrainedModel& model_;
  nn::LatentDynamics* reduced_;
  nn::Autoencoder& autoencoder_;
  Device device_;
  const Reconstructions& fields_;
  Trajectory trajectory_;
  Series encoded_;
  Series stepped_;            // by the dynamics, if there are any
  std::vector<Index> shown_;  // the values that vary most
};

}  // namespace

std::string latent_sections(const Report& report, const io::Dataset& data, const Reconstructions& fields) {
  const nn::Architecture& own = report.model.network->architecture();
  const nn::Architecture& coder = own.parts.empty() ? own : own.parts.front();
  io::TaskSpec task = report.model.task();
  std::tie(task.in_time, task.horizon) = std::pair(true, 3);
  if (!coder.has_latent() || !coder.is_dense() || coder.latent_channels > largest_small_latent ||
      task.examples_in(data) == 0)
    return "";
  const NoGradient no_gradient;
  const LatentPage page(report, data, fields);
  const std::string trajectories = page.trajectories();
  return trajectories + page.modes();
}

}  // namespace whorl::workflows
