#include <fmt/ranges.h>
#include <whorl/apps/whorl/chart.h>
#include <whorl/apps/whorl/progress_line.h>
#include <whorl/apps/whorl/report/figures.h>
#include <whorl/apps/whorl/report/slices.h>

#include <fstream>
#include <nlohmann/json.hpp>
#include <numeric>

namespace whorl::app {
namespace {

using Numbers = std::vector<double>;

constexpr std::array views{"data", "model", "pod"};
constexpr Index most_sliced_channels = 6;

std::string section(const std::string& title, const std::string& remark, const std::string& body) {
  return fmt::format("<h2>{}</h2>\n<p>{}</p>\n{}\n", escaped(title), escaped(remark), body);
}

std::string in_a_grid(const std::vector<Chart>& charts) {
  std::string html;
  for (const Chart& chart : charts) html += to_svg({chart});
  return fmt::format("<div class=\"charts\">{}</div>\n", html);
}

/// The first row is the head.
std::string table(const std::vector<Words>& rows) {
  std::string html;
  for (const Words& row : rows) {
    html += "<tr>";
    for (const std::string& cell : row)
      html += fmt::format("<{0}>{1}</{0}>", &row == rows.data() ? "th" : "td", escaped(cell));
    html += "</tr>\n";
  }
  return "<table>" + html + "</table>\n";
}

std::string number(double value) { return std::isfinite(value) ? fmt::format("{:.4g}", value) : "–"; }

/// A line for each view that the entry has, each always in the same colour.
Chart compared(Chart chart, const Numbers& x, const Json& entry, const char* member = nullptr) {
  constexpr std::array<std::size_t, 3> colours{6, 1, 0};
  for (std::size_t i = 0; i < views.size(); ++i) {
    if (!entry.contains(views[i])) continue;
    const Json& y = member != nullptr ? entry[views[i]][member] : entry[views[i]];
    chart.lines.push_back({.name = label_of(views[i]), .x = x, .y = y, .dashed = i == 2, .colour = colours[i]});
  }
  return chart;
}

/// Means of runs of points, so that a long run's page stays small.
Chart::Line thinned(const Chart::Line& line) {
  constexpr Index most_points = 400;
  Chart::Line result{.name = line.name, .marked = line.x.size() < 30};
  const Index run = std::max<Index>(divide_up(std::ssize(line.x), most_points), 1);
  for (Index first = 0; first < std::ssize(line.x); first += run) {
    const Index count = std::min(run, std::ssize(line.x) - first);
    const auto mean = [&](const Numbers& values) {
      return std::reduce(&values[first], &values[first] + count) / static_cast<double>(count);
    };
    result.x.push_back(mean(line.x));
    result.y.push_back(mean(line.y));
  }
  return result;
}

}  // namespace

std::string errors_section(const Json& physics) {
  std::vector<Words> rows{{"Channel", "Method", "VRMSE", "MSE", "Largest error", "PSNR (dB)"}};
  const auto add = [&](const std::string& name, const Json::json_pointer& where) {
    for (const char* view : {"model", "pod"}) {
      if (physics[view].is_null()) continue;
      const Json& errors = physics[view][where];
      rows.push_back({name, label_of(view), number(errors["vrmse"]), number(errors["mse"]), number(errors["max_error"]),
                      number(errors["psnr"])});
    }
  };
  add("all", Json::json_pointer());
  const Json& channels = physics["model"]["channels"];
  for (std::size_t c = 0; c < channels.size(); ++c) add(channels[c]["name"], Json::json_pointer("/channels") / c);
  return section("Error by channel",
                 "In physical units. VRMSE is the r.m.s. error over the standard deviation, for each channel of each "
                 "sample, averaged.",
                 table(rows));
}

std::string slices_section(const Reconstructions& some) {
  const Index shown = std::min(std::ssize(some.channels), most_sliced_channels);
  std::string body;
  for (Index c = 0; c < shown; ++c) body += draw_slices(some, c);
  return section("Slices",
                 fmt::format("Sample {}{}. Fields and errors share one colour scale. Masked cells are grey.",
                             some.first_sample + some.samples.front(),
                             shown < std::ssize(some.channels) ? fmt::format(", in its first {} channels", shown) : ""),
                 body);
}

std::string spectra_section(const Json& physics, const Reconstructions& some) {
  std::vector<Chart> charts;
  std::string remark = "No axis is evenly spaced, so there are none.";
  for (const Json& spectrum : physics["spectra"]) {
    const std::string axis = spectrum["axis"];
    const bool has_length = some.has_coordinates[std::min<std::size_t>(some.letters.find(axis), 2)];
    Chart chart = compared(
        {.title = axis == "shells" ? "Over shells" : "Along " + axis,
         .x = {.label = fmt::format("wavenumber k (radians for each {})", has_length ? "unit of length" : "cell"),
               .logarithmic = true},
         .y = {.label = "E(k)", .logarithmic = true}},
        spectrum["wavenumber"], spectrum);
    // Below this is rounding, as in the empty shells of a spectral simulation.
    const double floor = 1e-10 * std::ranges::max(chart.lines.front().y);
    for (Chart::Line& line : chart.lines)
      std::ranges::replace_if(line.y, [&](double energy) { return energy < floor; }, 0);
    charts.push_back(chart);
    remark = fmt::format(
        "Of {}, about each line's own mean, which masked cells are given. An axis that is not periodic is taken "
        "through a Hann window, and a stretched one is left out.",
        fmt::join(spectrum["channels"].get<Words>(), ", "));
  }
  return section("Energy spectra", remark, in_a_grid(charts));
}

std::string profiles_section(const Json& physics, const Reconstructions& some) {
  if (physics["profiles"].empty()) return section("Profiles", "Every axis is periodic, so there are none.", "");
  std::string html;
  for (const Json& profiles : physics["profiles"]) {
    const std::string letter = profiles["axis"];
    const std::string label = axis_label(some, static_cast<int>(some.letters.find(letter)));
    const Numbers walls = profiles["walls"];
    const std::string wall_label =
        walls.empty() ? fmt::format("wall distance, if a wall is at the lowest {}", label)
                      : fmt::format("wall distance, from {} = {:.4g}", label, fmt::join(walls, " or "));
    const auto charts_of = [&](const char* kind, const char* title, const char* quantity, bool from_wall) {
      std::vector<Chart> charts;
      for (const Json& entry : profiles[kind]) {
        const std::string name = entry["name"];
        charts.push_back(compared({.title = fmt::format(fmt::runtime(title), name),
                                   .x = {.label = from_wall ? wall_label : label},
                                   .y = {.label = fmt::format(fmt::runtime(quantity), name)}},
                                  profiles[from_wall ? "wall_distance" : "position"], entry));
      }
      return in_a_grid(charts);
    };
    html += section(
        "Profiles along " + letter,
        fmt::format("Fluctuations are about the mean over {}. Each profile is then averaged over the other axes.",
                    profiles["mean_over"].get<std::string>()),
        charts_of("mean", "Mean of {}", "⟨{}⟩", false) +
            charts_of("reynolds_stress", "Reynolds stress {}", "⟨{}⟩", false) +
            charts_of("fluctuation_error", "Error on the fluctuations of {}", "r.m.s. error / r.m.s. of {}'", true));
  }
  return html;
}

std::string gradients_section(const Json& physics, const Reconstructions& some) {
  const std::string title = "Velocity gradients and divergence";
  if (some.has_mixed_units)
    return section(
        title, "Only some axes have coordinates, so derivatives along them cannot be compared. --coords can name all.",
        "");
  Words velocity;
  for (const int axis : some.grid.axes()) {
    if (const auto channel = some.grid.geometry.velocity_along(axis))
      velocity.insert(velocity.begin(), some.channels[*channel]);
  }
  if (physics["gradients"].empty())
    return section(title, "No channel is known to point along an axis. --vector can name them.", "");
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
        rows.push_back({name, label_of(view), number(entry[view]["rms"]), number(entry[view]["skewness"]),
                        number(entry[view]["flatness"])});
    }
  }
  return section(
      title,
      fmt::format(
          "Of {}, with the mean shear, and with every cell counting alike. Derivatives are spectral along periodic, "
          "evenly spaced axes, and second-order differences along others.{}",
          fmt::join(velocity, ", "),
          some.grid.axes().size() < 3
              ? " The divergence is that within the plane, which a flow in three dimensions need not keep at zero."
              : ""),
      in_a_grid(charts) + table(rows));
}

std::string training_section(const std::filesystem::path& metrics, Index batch, Index values_per_sample,
                             double pod_loss) {
  Chart::Line training{.name = "training"};
  Chart::Line validation{.name = "validation"};
  double seconds = 0;
  std::ifstream lines(metrics);
  for (std::string text; std::getline(lines, text);) {
    const Json line = Json::parse(text, nullptr, /*allow_exceptions=*/false);
    if (!line.is_object()) continue;
    Chart::Line& curve = line.contains("val_loss") ? validation : training;
    curve.x.push_back(line.value("step", 0.0));
    curve.y.push_back(line.value("val_loss", line.value("loss", 0.0)));
    seconds = line.value("seconds", seconds);
  }
  if (training.x.empty()) return section("Training", "The run has taken no steps.", "");

  Chart chart{.title = "Loss",
              .x = {.label = "step"},
              .y = {.label = "loss, in normalised units", .logarithmic = true},
              .lines = {thinned(training)}};
  if (!validation.x.empty()) chart.lines.push_back(thinned(validation));
  chart.lines.push_back({.name = "patch POD, on the report's data",
                         .x = {0, training.x.back()},
                         .y = {pod_loss, pod_loss},
                         .dashed = true,
                         .colour = 6});
  const double samples_per_second = training.x.back() * static_cast<double>(batch) / std::max(seconds, 1e-3);
  return section(
      "Training",
      fmt::format("{} in {}. Throughput at batches of {}, with validation and checkpoints: {:.0f} samples, or {:.1f} "
                  "MB of fields, a second.",
                  count_of(std::lround(training.x.back()), "step"), format_duration(seconds), batch, samples_per_second,
                  samples_per_second * static_cast<double>(values_per_sample * sizeof(float)) / 1e6),
      in_a_grid({chart}));
}

}  // namespace whorl::app
