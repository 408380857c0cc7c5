#include <fmt/ranges.h>
#include <whorl/core/check.h>
#include <whorl/core/progress_meter.h>
#include <whorl/io/select/subsample.h>
#include <whorl/workflows/report/html.h>
#include <whorl/workflows/report/scores.h>
#include <whorl/workflows/report/sections.h>
#include <whorl/workflows/report/slices.h>
#include <whorl/workflows/support/json.h>
#include <whorl/workflows/support/text.h>

#include <whorl/io/select/statistics.h>
#include <whorl/nn/infer/prediction.h>
#include <cmath>
#include <nlohmann/json.hpp>

namespace whorl::workflows {
namespace {

constexpr std::array views{"data", "model", "pod", "persistence", "filtered"};
constexpr Index most_sliced_channels = 6;

/// Adds a line for each view that the entry has. A view has the same colour in every chart.
Chart compared(Chart chart, const std::vector<double>& x, const Json& entry, const char* member = nullptr) {
  constexpr std::array<std::size_t, views.size()> colours{6, 1, 0, 0, 0};
  for (std::size_t i = 0; i < views.size(); ++i) {
    if (!entry.contains(views[i])) continue;
    const Json& y = member != nullptr ? entry[views[i]][member] : entry[views[i]];
    chart.lines.push_back({.name = label_of(views[i]), .x = x, .y = y, .dashed = i >= 2, .colour = colours[i]});
  }
  return chart;
}

}  // namespace

std::string errors_section(const Json& methods, const char* of_each) {
  std::vector<Words> rows{{"Channel", "Method", "VRMSE", "MSE", "Largest error", "PSNR (dB)"}};
  const Json& channels = methods["model"]["channels"];
  const auto add = [&](const std::string& name, const Json::json_pointer& where) {
    // The channels' units may differ, so a row over several has no figures in physical units.
    const bool has_one_unit = !where.empty() || channels.size() == 1;
    const auto physical = [&](double value) { return has_one_unit ? html::figure(value) : ""; };
    for (const auto& [view, entry] : methods.items()) {
      if (!entry.contains("vrmse")) continue;
      const Json& errors = entry[where];
      rows.push_back({name, label_of(view), html::figure(errors["vrmse"]), physical(errors["mse"]),
                      physical(errors["max_error"]), html::figure(errors["psnr"])});
    }
  };
  add("all", Json::json_pointer());
  for (std::size_t c = 0; c < channels.size(); ++c) add(channels[c]["name"], Json::json_pointer("/channels") / c);
  return html::section("Error by channel",
                       fmt::format("MSE and the largest error are in physical units. VRMSE is the r.m.s. error over "
                                   "the standard deviation, for {}, averaged. {}",
                                   of_each, fmt::join(remarks_on_vrmse(methods["model"]), " ")),
                       html::table(rows));
}

std::string slices_section(const Reconstructions& comparison) {
  const Index shown = std::min(std::ssize(comparison.channels), most_sliced_channels);
  std::string body;
  for (Index c = 0; c < shown; ++c) body += draw_slices(comparison, c);
  return html::section(
      "Slices",
      fmt::format("Sample {}{}. Fields and errors share one colour scale. Masked cells are grey.",
                  comparison.first_sample + comparison.samples.front(),
                  shown < std::ssize(comparison.channels) ? fmt::format(", in its first {} channels", shown) : ""),
      body);
}

std::string spectra_section(const Json& physics, const Reconstructions& comparison, const std::string& title,
                            const std::string& before_each) {
  std::vector<Chart> charts;
  std::string remark = "No axis is evenly spaced, so there are none.";
  for (const Json& spectrum : physics["spectra"]) {
    const std::string axis = spectrum["axis"];
    const std::size_t along = std::min<std::size_t>(comparison.letters.find(axis), 2);
    const std::string& unit = comparison.axis_units.at(along);
    const std::string length = comparison.has_coordinates[along] ? unit : "cell";
    const Index channel = std::ranges::find(comparison.channels, spectrum["channels"][0].get<std::string>()) -
                          comparison.channels.begin();
    Chart chart = compared(
        {.title = before_each + "Spectrum " + (axis == "shells" ? "over shells" : "along " + axis),
         .x = {.label = length.empty() ? "wavenumber k" : fmt::format("wavenumber k (rad/{})", as_factor(length)),
               .logarithmic = true},
         .y = {.label = length.empty() ? "E(k)" : comparison.squared_label("E(k)", channel, length),
               .logarithmic = true}},
        spectrum["wavenumber"], spectrum);
    // Energies below this floor are rounding errors, as in the empty shells of a spectral simulation.
    const double floor = 1e-10 * std::ranges::max(chart.lines.front().y);
    for (Chart::Line& line : chart.lines)
      std::ranges::replace_if(line.y, [&](double energy) { return energy < floor; }, 0);
    charts.push_back(chart);
    remark = fmt::format(
        "Of {}, about each line's own mean. An axis that is not periodic is taken through a Hann window. Stretched "
        "axes, and lines that cross masked cells, are left out.",
        fmt::join(spectrum["channels"].get<Words>(), ", "));
  }
  return html::section(title, remark, html::in_a_grid(charts));
}

std::string profiles_section(const Json& physics, const Reconstructions& comparison) {
  if (physics["profiles"].empty()) return html::section("Profiles", "Every axis is periodic, so there are none.", "");
  std::string page;
  for (const Json& profiles : physics["profiles"]) {
    const std::string letter = profiles["axis"];
    const std::string label = comparison.axis_label(static_cast<int>(comparison.letters.find(letter)));
    const std::vector<double> walls = profiles["walls"];
    const std::string wall_label = fmt::format("wall distance, from {} = {:.4g}", label, fmt::join(walls, " or "));
    // `power` is that of the channel's unit in the quantity's.
    const auto charts_of = [&](const char* kind, const char* title, const char* quantity, int power) {
      const bool from_wall = power == 0 && !walls.empty();
      std::vector<Chart> charts;
      for (const Json& entry : profiles[kind]) {
        const std::string name = entry["name"];
        const std::string first = power == 2 ? name.substr(0, name.find('\'')) : name;
        const Index channel = std::ranges::find(comparison.channels, first) - comparison.channels.begin();
        std::string y_label = fmt::format(fmt::runtime(quantity), name);
        if (power > 0 && channel < std::ssize(comparison.units) && !comparison.units[channel].empty())
          y_label = power == 2 ? comparison.squared_label(y_label, channel)
                               : fmt::format("{} ({})", y_label, comparison.units[channel]);
        charts.push_back(compared({.title = fmt::format("{} along {}", fmt::format(fmt::runtime(title), name), letter),
                                   .x = {.label = from_wall ? wall_label : label},
                                   .y = {.label = y_label}},
                                  profiles[from_wall ? "wall_distance" : "position"], entry));
      }
      return html::in_a_grid(charts);
    };
    page += html::section(
        "Profiles along " + letter,
        fmt::format("Fluctuations are about the mean over {}. Each profile is then averaged over the other axes.",
                    profiles["mean_over"].get<std::string>()),
        charts_of("mean", "Mean of {}", "⟨{}⟩", 1) + charts_of("reynolds_stress", "Reynolds stress {}", "⟨{}⟩", 2) +
            charts_of("fluctuation_error", "Error of the fluctuations of {}", "r.m.s. error / r.m.s. of {}'", 0));
  }
  return page;
}

std::string gradients_section(const Json& physics, const Reconstructions& comparison) {
  const std::string title = "Velocity gradients and divergence";
  if (comparison.has_mixed_units)
    return html::section(
        title,
        fmt::format("Only some axes have coordinates, so derivatives along them cannot be compared. {} can name all.",
                    "coords"_option),
        "");
  Words velocity;
  for (const int axis : comparison.grid.axes()) {
    if (const auto channel = comparison.grid.geometry.velocity_along(axis))
      velocity.insert(velocity.begin(), comparison.channels[*channel]);
  }
  if (physics["gradients"].empty())
    return html::section(
        title, fmt::format("No channel is known to point along an axis. {} can name them.", "vector"_option), "");
  std::vector<Chart> charts;
  std::vector<Words> rows{{"Quantity", "Of", "r.m.s.", "Skewness", "Flatness"}};
  for (const auto& [kind, entry] : physics["gradients"].items()) {
    const bool is_divergence = kind == "divergence";
    const std::string name = is_divergence ? kind : kind + " gradient";
    charts.push_back(
        compared({.title = "PDF of the " + name,
                  .x = {.label = fmt::format("{} / r.m.s. of the data's {} gradient", is_divergence ? kind : "gradient",
                                             is_divergence ? "longitudinal" : kind)},
                  .y = {.label = "probability density", .logarithmic = true}},
                 entry["bins"], entry, "pdf"));
    for (const char* view : views) {
      if (entry.contains(view))
        rows.push_back({name, label_of(view), html::figure(entry[view]["rms"]), html::figure(entry[view]["skewness"]),
                        html::figure(entry[view]["flatness"])});
    }
  }
  return html::section(
      title,
      fmt::format(
          "Of {}, with the mean shear, and with every cell counting alike. Derivatives are spectral along periodic, "
          "evenly spaced axes, and second-order differences along others.{}",
          fmt::join(velocity, ", "),
          comparison.grid.axes().size() < 3
              ? " The divergence is that within the plane, which a flow in three dimensions need not keep at zero."
              : ""),
      html::in_a_grid(charts) + html::table(rows));
}

std::string rollout_section(const Json& rollout, Index stride) {
  Chart chart{.title = "Error against lead time",
              .x = {.label = stride > 1 ? fmt::format("lead (steps of {} frames)", stride) : "lead (steps)"},
              .y = {.label = "VRMSE"}};
  const std::vector<double> leads = rollout["lead"];
  for (const auto& [method, colour] : {std::pair{"model", 1}, {"persistence", 0}, {"mean_field", 2}, {"dmd", 3}}) {
    if (!rollout.contains(method)) continue;
    chart.lines.push_back({.name = label_of(method),
                           .x = leads,
                           .y = rollout[method],
                           .dashed = colour != 1,
                           .marked = leads.size() < 30,
                           .colour = colour});
  }
  const std::vector<double>& errors = chart.lines.front().y;
  chart.y.logarithmic = std::ranges::max(errors) > 30 * std::ranges::min(errors);
  return html::section(
      "Rollout",
      fmt::format("The model runs on its own output, from {}. Persistence keeps the last frame that it was "
                  "given. The mean field is that of this data, which flatters it.{}",
                  count_of(rollout["starts"], "start"),
                  std::isinf(errors.back()) ? " The model's line ends where it overflows." : ""),
      html::in_a_grid({chart}));
}

std::string scatter_section(const nn::TrainedModel& model, const io::Dataset& data, Device device) {
  constexpr Index most_points = 500;
  const io::detail::Examples examples(data, model.task());
  const Words& targets = examples.task().targets;
  std::vector<Chart> charts;
  for (Index i = 0; i < std::min(std::ssize(targets), most_sliced_channels); ++i) {
    charts.push_back({.title = targets[i],
                      .x = {.label = "true " + targets[i]},
                      .y = {.label = "predicted " + targets[i]},
                      .lines = {{.name = "samples", .marked = true, .joined = false, .colour = 1}}});
  }
  const Index count = std::min(data.size(), most_points);
  ProgressMeter meter("Plotting predictions", count);
  for (Index point = 0; point < count; ++point) {
    const Index sample = io::stratified_sample(data.size(), point, count);
    const std::vector<double> predicted = nn::predict_numbers(model, examples, sample, device);
    for (std::size_t i = 0; i < charts.size(); ++i) {
      charts[i].lines[0].x.push_back(examples.numbers(sample)[i]);
      charts[i].lines[0].y.push_back(predicted[i]);
    }
    meter.advance();
  }
  for (Chart& chart : charts) {
    const auto [low, high] = std::ranges::minmax(chart.lines[0].x);
    chart.lines.push_back({.name = "no error", .x = {low, high}, .y = {low, high}, .dashed = true, .colour = 6});
  }
  return html::section("Predictions", fmt::format("For {}.", count_of(count, "sample")), html::in_a_grid(charts));
}

}  // namespace whorl::workflows
