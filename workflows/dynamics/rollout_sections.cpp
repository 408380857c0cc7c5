#include <fmt/ranges.h>
#include <whorl/physics/time_series.h>
#include <whorl/workflows/dynamics/long_rollout.h>
#include <whorl/workflows/dynamics/sections.h>
#include <whorl/workflows/report/html.h>
#include <whorl/workflows/report/sections.h>
#include <whorl/workflows/report/slices.h>
#include <whorl/workflows/support/text.h>

#include <nlohmann/json.hpp>

namespace whorl::workflows {
namespace {

constexpr Index most_averaged_channels = 4;

/// Draws what a long rollout has found.
struct RolloutPage {
  const LongRollout& rollout;
  const Trajectory& trajectory;
  const Reconstructions& fields;

  Chart over_time(std::string title, std::string label, std::vector<double> LongRollout::History::* series) const {
    const auto line = [&](const char* name, const LongRollout::History& history, std::size_t colour) {
      return Chart::Line{
          .name = name, .x = trajectory.times((history.*series).size()), .y = history.*series, .colour = colour};
    };
    return {.title = std::move(title),
            .x = {.label = trajectory.time_label},
            .y = {.label = std::move(label)},
            .lines = {line("data", rollout.data, 6), line("model", rollout.model, 1)}};
  }

  Reconstructions comparing(physics::Fields LongRollout::History::* part) const {
    Reconstructions both = fields;
    both.views = {{.name = "data", .fields = rollout.data.*part}, {.name = "model", .fields = rollout.model.*part}};
    return both;
  }

  std::string correlation_and_energy() const {
    const auto line = [&](const char* name, const std::vector<double>& values, std::size_t colour) {
      return Chart::Line{
          .name = name, .x = trajectory.times(values.size()), .y = values, .dashed = colour == 0, .colour = colour};
    };
    const Chart correlation{
        .title = "Correlation against lead time",
        .x = {.label = trajectory.time_label},
        .y = {.label = "correlation of the fluctuations"},
        .lines = {line("model", rollout.correlation, 1), line("persistence", rollout.correlation_of_persistence, 0)}};
    Words names;
    for (const Index channel : rollout.energy_channels) names.push_back(fields.channels[channel] + "²");
    const std::string energy =
        fields.squared_label(fmt::format("⟨{}⟩ / 2", fmt::join(names, " + ")), rollout.energy_channels.front());
    const Index steps = std::ssize(rollout.model.energy);
    const Index leads = std::ssize(rollout.data.energy);
    return html::section(
        "A long rollout",
        fmt::format(
            "The model runs for {} from sample {}{}. The data has {} from there{}. Fluctuations are about the data's "
            "mean field.",
            count_of(steps, "step"), fields.first_sample + trajectory.sample_at(0),
            rollout.has_blown_up ? ", and then blows up" : "", count_of(leads, "frame"),
            steps > leads ? ", so the statistics below compare well only if the flow is steady on average" : ""),
        html::in_a_grid({correlation, over_time("Energy over time", energy, &LongRollout::History::energy)}));
  }

  std::string animation() const {
    if (!rollout.plane || rollout.model.planes.empty()) return "";
    const Index channel = rollout.probe % std::ssize(fields.channels);
    const ColourScale scale = ColourScale::for_values(fields.channel_label(channel), rollout.data.planes.front());
    // Both play in step, and a shorter one stands still at its end.
    const std::size_t count = std::max(rollout.data.planes.size(), rollout.model.planes.size());
    const auto animate = [&](const char* title, std::vector<std::vector<double>> planes) {
      Words captions;
      for (std::size_t i = 0; i < count; ++i) {
        const auto lead = static_cast<Index>(std::min(i, planes.size() - 1)) * rollout.plane_gap + 1;
        captions.push_back(fmt::format("t = {:.4g}", static_cast<double>(lead) * trajectory.step));
      }
      planes.resize(count, planes.back());
      return rollout.plane->animation(title, planes, captions, scale);
    };
    const std::string of_data = animate("Rollout: data", rollout.data.planes);
    const std::string of_model = animate("Rollout: model", rollout.model.planes);
    const std::size_t last = std::min(rollout.data.planes.size(), rollout.model.planes.size()) - 1;
    const auto still = [&](const char* view, const LongRollout::History& history) {
      const double time = static_cast<double>(static_cast<Index>(last) * rollout.plane_gap + 1) * trajectory.step;
      return rollout.plane->picture(fmt::format("At t = {:.4g}: {}", time, view), history.planes[last], scale);
    };
    const std::string stills = still("data", rollout.data) + still("model", rollout.model);
    return html::section(
        "Animation",
        fmt::format("Of {}{}. The time t counts from the start.", fields.channels[channel], rollout.plane->place()),
        fmt::format("<div class=\"slices\">{}{}{}{}</div>", of_data, of_model, stills, scale.bar()));
  }

  std::string probe() const {
    const Shape& shape = rollout.data.mean.shape;
    const Index cell = rollout.probe / shape.c;
    const Extent at{cell / shape.w / shape.h, cell / shape.w % shape.h, cell % shape.w};
    Words place;
    for (const int axis : fields.grid.axes())
      place.insert(place.begin(),
                   fmt::format("{} = {:.4g}", fields.letters[axis], fields.grid.positions[axis][at[axis]]));
    const std::string& name = fields.channels[rollout.probe % shape.c];
    Chart spectra{.title = "Frequency spectrum at the probe",
                  .x = {.label = trajectory.frequency_label, .logarithmic = true},
                  .y = {.label = trajectory.unit.empty()
                                     ? "PSD of " + name
                                     : fields.squared_label("PSD of " + name, rollout.probe % shape.c, trajectory.unit),
                        .logarithmic = true}};
    std::vector<Words> rows{{"Probe", "Of", "Strongest " + trajectory.frequency_label, "r.m.s."}};
    for (const auto& [view, history, colour] : {std::tuple{"data", &rollout.data, 6}, {"model", &rollout.model, 1}}) {
      const physics::PowerSpectrum spectrum(history->probe, trajectory.step);
      spectra.lines.push_back({.name = view, .x = spectrum.frequencies, .y = spectrum.density, .colour = colour});
      rows.push_back({name, view, html::figure(spectrum.peak), html::figure(spectrum.rms)});
    }
    const auto late_rms = [](const LongRollout::History& history) {
      io::Moments late;
      for (const double value : std::span(history.probe).subspan(3 * (history.probe.size() - 1) / 4))
        late.merge({.count = 1, .mean = value});
      return late.std();
    };
    const Chart signal =
        over_time("Signal at the probe", fields.channel_label(rollout.probe % shape.c), &LongRollout::History::probe);
    return html::section("A probe",
                         fmt::format("It measures {} at {}, where the data varies most. In the last quarter, the "
                                     "model's r.m.s. there is {:.3g} times the data's.",
                                     name, fmt::join(place, ", "), late_rms(rollout.model) / late_rms(rollout.data)),
                         html::in_a_grid({signal, spectra}) + html::table(rows));
  }

  std::string late_spectra() const {
    const Reconstructions late = comparing(&LongRollout::History::late);
    return spectra_section({{"spectra", spectra_of(late)}}, late, "Spectra at late times", "Late: ");
  }

  std::string mean_and_rms() const {
    const Reconstructions means = comparing(&LongRollout::History::mean);
    Reconstructions spreads = comparing(&LongRollout::History::rms);
    std::ranges::fill(spreads.offsets, 0);
    std::string body;
    for (Index c = 0; c < std::min(std::ssize(fields.channels), most_averaged_channels); ++c) {
      body += draw_slices(means, c, "Mean of ");
      body += draw_slices(spreads, c, "R.m.s. of ");
    }
    return html::section("Mean and r.m.s. fields", "Over the whole rollout, and over the data's frames.", body);
  }
};

}  // namespace

std::string long_rollout_sections(const Report& report, const io::Dataset& data, const Reconstructions& fields,
                                  Index steps) {
  const Trajectory trajectory(report.model, data);
  if (fields.is_cut || data.extent(trajectory.sample_at(0)) != fields.truth().shape.space())
    return html::section("A long rollout", "The fields are too large for its statistics, or differ in size.", "");
  const LongRollout rollout(report.model, trajectory, fields, steps, report.device);
  const RolloutPage page{.rollout = rollout, .trajectory = trajectory, .fields = fields};
  std::string text = page.correlation_and_energy();
  text += page.animation();
  if (rollout.has_blown_up) return text;
  for (const auto part : {&RolloutPage::probe, &RolloutPage::late_spectra, &RolloutPage::mean_and_rms})
    text += (page.*part)();
  return text;
}

}  // namespace whorl::workflows
