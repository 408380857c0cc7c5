#include <fmt/format.h>
#include <whorl/core/progress_meter.h>
#include <whorl/physics/gradients.h>
#include <whorl/physics/profiles.h>
#include <whorl/physics/spectra.h>
#include <whorl/workflows/report/flow_statistics.h>
#include <whorl/workflows/support/extents.h>
#include <whorl/workflows/support/json.h>

#include <nlohmann/json.hpp>

namespace whorl::workflows {
namespace {

using View = Reconstructions::View;

constexpr Index most_profiled_channels = 8;

Json errors_of(const Reconstructions& comparison, const physics::Fields& restored,
               std::optional<Index> latent_values = {}) {
  const Shape& shape = restored.shape;
  const Index size = shape.size() / shape.n;
  const io::Normalization shift{.offset = comparison.offsets};
  nn::ErrorTable table(shape.c);
  for (Index first = 0; first < shape.size(); first += size) {
    table.add(nn::SampleErrors(shape.c, shift)
                  .add(std::span(comparison.truth().values).subspan(first, size),
                       std::span(restored.values).subspan(first, size)));
  }
  nn::Evaluation result = table.gather().front();
  if (latent_values) result.ratio = static_cast<double>(size) / static_cast<double>(*latent_values);
  return errors_json(result, comparison.channels);
}

/// Guesses the walls: returns those ends of the axis where the mean shear is well above its average.
std::vector<double> walls_of(const Reconstructions& comparison, const std::vector<Index>& velocity, int axis) {
  const std::vector<double>& positions = comparison.grid.positions[axis];
  std::vector<double> shear(positions.size() - 1);
  for (const Index channel : velocity) {
    const physics::Profile mean = physics::mean_profile(comparison.truth(), channel, axis);
    for (std::size_t i = 0; i < shear.size(); ++i) {
      if (const double slope = (mean[i + 1] - mean[i]) / (positions[i + 1] - positions[i]); std::isfinite(slope))
        shear[i] += std::abs(slope);
    }
  }
  double usual = 0;
  for (std::size_t i = 0; i < shear.size(); ++i)
    usual += shear[i] * (positions[i + 1] - positions[i]) / (positions.back() - positions.front());
  const double least = std::max(1.5 * usual, std::ranges::max(shear) / 2);
  std::vector<double> walls;
  if (shear.front() > least) walls.push_back(positions.front());
  if (shear.back() > least) walls.push_back(positions.back());
  return walls;
}

Json profiles_along(const Reconstructions& comparison, const std::vector<Index>& velocity, int axis) {
  const io::AxisSet averaged = physics::averaged_axes(comparison.truth().shape, comparison.grid.geometry, axis);
  Json json{{"axis", std::string(1, comparison.letters[axis])},
            {"position", comparison.grid.positions[axis]},
            {"mean_over", "samples"}};
  std::vector<double> walls = walls_of(comparison, velocity, axis);
  json["walls"] = walls;
  if (walls.empty()) walls = {std::ranges::min(comparison.grid.positions[axis])};
  for (const double position : comparison.grid.positions[axis])
    json["wall_distance"].push_back(std::min(std::abs(position - walls.front()), std::abs(position - walls.back())));
  for (int other = 0; other < 3; ++other) {
    if (averaged[other] && comparison.grid.length(other) > 1)
      json["mean_over"].get_ref<std::string&>() += fmt::format(", {}", comparison.letters[other]);
  }

  physics::Fields true_fluctuations;
  for (const View& view : comparison.views) {
    const physics::Fields fluctuations = physics::fluctuations(view.fields, averaged);
    if (view.name == "data") true_fluctuations = fluctuations;
    const auto set = [&](const char* kind, std::size_t index, const std::string& name,
                         const physics::Profile& profile) {
      json[kind][index]["name"] = name;
      json[kind][index][view.name] = profile;
    };
    for (Index c = 0; c < std::min(std::ssize(comparison.channels), most_profiled_channels); ++c) {
      physics::Profile mean = physics::mean_profile(view.fields, c, axis);
      for (double& value : mean) value += comparison.offsets[c];
      set("mean", c, comparison.channels[c], mean);
      if (view.name != "data")
        set("fluctuation_error", c, comparison.channels[c],
            physics::relative_error_profile(true_fluctuations, fluctuations, c, axis));
    }
    std::size_t index = 0;
    for (std::size_t apart = 0; apart < velocity.size(); ++apart) {
      for (std::size_t i = 0; i + apart < velocity.size(); ++i) {
        const Index a = velocity[i];
        const Index b = velocity[i + apart];
        set("reynolds_stress", index++, fmt::format("{}'{}'", comparison.channels[a], comparison.channels[b]),
            physics::product_profile(fluctuations, a, b, axis));
      }
    }
  }
  return json;
}

/// Every view's PDF is in units of the data's r.m.s., so that a loss of variance shows. The divergence may be zero, so
/// its PDF is in units of the longitudinal gradient's r.m.s.
Json gradients_of(const Reconstructions& comparison) {
  Json json = Json::object();
  std::map<std::string, double> units;
  for (const View& view : comparison.views) {
    const physics::VelocityGradients gradients(view.fields, comparison.grid);
    for (const auto& [kind, values] : {std::pair{"longitudinal", &gradients.longitudinal},
                                       {"transverse", &gradients.transverse},
                                       {"divergence", &gradients.divergence}}) {
      if (values->empty()) continue;
      if (view.name == "data") {
        units[kind] = values == &gradients.divergence ? units["longitudinal"] : physics::Distribution(*values, 1).rms;
        json[kind]["unit"] = units[kind];
        for (int bin = 0; bin < physics::Distribution::bins; ++bin)
          json[kind]["bins"].push_back(physics::Distribution::centre_of(bin));
      }
      const physics::Distribution found(*values, units[kind]);
      json[kind][view.name] = {
          {"rms", found.rms}, {"skewness", found.skewness}, {"flatness", found.flatness}, {"pdf", found.density}};
    }
  }
  return json;
}

}  // namespace

std::vector<Index> velocity_channels(const Words& directions) {
  std::vector<Index> channels;
  for (const char* letter : {"x", "y", "z"}) {
    if (const auto found = std::ranges::find(directions, letter); found != directions.end())
      channels.push_back(found - directions.begin());
  }
  return channels.empty() ? std::vector<Index>{0} : channels;
}

Json spectra_of(const Reconstructions& comparison) {
  const std::vector<Index> velocity = velocity_channels(comparison.directions);
  Json spectra = Json::array();
  const auto add = [&](const std::string& along,
                       const std::function<physics::Spectrum(const physics::Fields&)>& measure) {
    Json entry{{"axis", along}};
    for (const Index channel : velocity) entry["channels"].push_back(comparison.channels[channel]);
    for (const View& view : comparison.views) {
      const physics::Spectrum spectrum = measure(view.fields);
      if (spectrum.energy.empty()) return;
      entry["wavenumber"] = spectrum.wavenumbers;
      entry[view.name] = spectrum.energy;
    }
    spectra.push_back(entry);
  };
  const physics::Grid& grid = comparison.grid;
  const std::vector<int> axes = grid.axes();
  if (axes.size() > 1 && std::ranges::all_of(axes, [&](int axis) { return grid.is_spectral(axis); }))
    add("shells", [&](const physics::Fields& fields) { return physics::shell_spectrum(fields, grid, velocity); });
  for (const int axis : axes) {
    if (!grid.is_uniform(axis)) continue;
    add({comparison.letters[axis]},
        [&](const physics::Fields& fields) { return physics::spectrum_along(fields, grid, velocity, axis); });
  }
  return spectra;
}

Json physics_json(const Reconstructions& comparison, const nn::Network& network,
                  const std::optional<ComparedPod>& pod) {
  const nn::Architecture& architecture = network.architecture();
  const Shape one = comparison.truth().shape.with_samples(1);
  Json json{{"samples", comparison.samples.size()}, {"shape", space_axes(one.space(), architecture.dimensions)}};
  const bool reconstructs = architecture.task.target_is_input();
  json["model"] = errors_of(comparison, comparison.views[1].fields,
                            reconstructs ? std::optional(architecture.latent_shape(one).size()) : std::nullopt);
  json[reconstructs ? "pod" : comparison.views[2].name] =
      reconstructs ? Json() : errors_of(comparison, comparison.views[2].fields);
  if (pod) {
    json["pod"] = errors_of(comparison, comparison.views[2].fields, pod->coefficients(one.space()));
    json["pod"].update(describe_pod(*pod, architecture.dimensions));
    Index weights = 0;
    for (const auto& [name, variable] : network.variables()) weights += variable->shape.size();
    json["model"]["bytes"] = weights * Index{sizeof(float)};
    json["pod_wins"] = loses_to_pod(json);
  }
  const std::vector<Index> velocity = velocity_channels(comparison.directions);
  ProgressMeter meter("Computing statistics", 3);
  json["spectra"] = spectra_of(comparison);
  meter.advance();
  json["profiles"] = Json::array();
  for (const int axis : comparison.grid.axes()) {
    if (comparison.has_edges[axis]) json["profiles"].push_back(profiles_along(comparison, velocity, axis));
  }
  meter.advance();
  json["gradients"] = comparison.has_mixed_units ? Json::object() : gradients_of(comparison);
  meter.advance();
  return json;
}

std::string label_of(const std::string& method) {
  if (method == "pod") return "POD";
  if (method == "dmd") return "DMD";
  if (method == "filtered") return "filtered input";
  if (method == "mean") return "training mean";
  return method == "mean_field" ? "mean field" : method;
}

}  // namespace whorl::workflows
