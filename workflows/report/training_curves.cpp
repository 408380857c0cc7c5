#include <fmt/format.h>
#include <whorl/workflows/report/html.h>
#include <whorl/workflows/report/training_curves.h>
#include <whorl/workflows/support/json.h>
#include <whorl/workflows/support/text.h>

#include <fstream>
#include <nlohmann/json.hpp>
#include <numeric>

namespace whorl::workflows {
namespace {

struct Curves {
  explicit Curves(const std::filesystem::path& metrics) {
    std::ifstream lines(metrics);
    for (std::string text; std::getline(lines, text);) {
      Json line = Json::parse(text, nullptr, /*allow_exceptions=*/false);
      if (!line.is_object()) continue;
      const auto add = [step = line.value("step", 0.0)](Chart::Line& curve, const Json& value) {
        curve.x.push_back(step);
        curve.y.push_back(value.is_number() ? value.get<double>() : HUGE_VAL);
      };
      seconds = line.value("seconds", seconds);
      line.contains("val_loss") ? add(validation, line["val_loss"]) : add(training, line["loss"]);
      for (const auto& [name, value] : line["terms"].items()) add(terms[name], value);
      if (!line.contains("layers")) continue;
      add(noise_scale, line["noise_scale"]);
      for (const auto& [name, layer] : line["layers"].items()) {
        add(variances[name], layer["variance"]);
        add(rates[name], layer["rate"]);
      }
    }
  }

  Chart::Line training{.name = "training"};
  Chart::Line validation{.name = "validation"};
  Chart::Line noise_scale{.name = "noise scale"};
  nlohmann::ordered_map<std::string, Chart::Line> terms;
  nlohmann::ordered_map<std::string, Chart::Line> variances;
  nlohmann::ordered_map<std::string, Chart::Line> rates;
  double seconds = 0;
};

/// Adds lines for the first layer, the last, and a few between them.
Chart by_layer(Chart chart, const nlohmann::ordered_map<std::string, Chart::Line>& layers) {
  const Index count = std::min<Index>(std::ssize(layers), 7);
  for (Index i = 0; i < count; ++i) {
    const auto& [name, line] = *(layers.begin() + i * (std::ssize(layers) - 1) / std::max<Index>(count - 1, 1));
    chart.lines.push_back(thinned(line));
    chart.lines.back().name = name;
  }
  return chart;
}

std::string batch_advice(const Chart::Line& noise_scale, Index batch) {
  std::vector<double> later(noise_scale.y.begin() + std::ssize(noise_scale.y) / 2, noise_scale.y.end());
  std::ranges::sort(later);
  const double median = later[later.size() / 2];
  if (!std::isfinite(median)) {
    return fmt::format(
        "In the run's second half, the gradient's signal was mostly too weak to measure. Advice: a batch "
        "well above this run's {}, if the model still has something to learn.",
        batch);
  }
  return fmt::format(
      "The noise scale's median over the run's second half is {:.3g}. Advice: a batch of about {:.0f}; this run's is "
      "{}. Below the noise scale, twice the batch needs nearly half the steps. Above it, a larger batch saves few.",
      median, std::exp2(std::round(std::log2(std::max(median, 1.0)))), batch);
}

std::string noise_section(const Curves& curves, Index batch) {
  if (curves.noise_scale.x.empty()) return "";
  const auto chart = [](const char* title, const char* quantity) {
    return Chart{.title = title, .x = {.label = "step"}, .y = {.label = quantity, .logarithmic = true}};
  };
  Chart scale = chart("Gradient noise scale", "samples");
  const auto level = static_cast<double>(batch);
  scale.lines = {thinned(curves.noise_scale),
                 {.name = "this run's batch",
                  .x = {0, curves.noise_scale.x.back()},
                  .y = {level, level},
                  .dashed = true,
                  .colour = 6}};
  return html::section(
      "Gradient noise and batch size", batch_advice(curves.noise_scale, batch),
      html::in_a_grid({scale, by_layer(chart("Variance by layer", "of one sample's gradient"), curves.variances),
                       by_layer(chart("Rate by layer", "learning rate"), curves.rates)}));
}

}  // namespace

Chart::Line thinned(const Chart::Line& line) {
  constexpr Index most_points = 400;
  Chart::Line result{.name = line.name, .marked = line.x.size() < 30};
  const Index run = std::max<Index>(divide_up(std::ssize(line.x), most_points), 1);
  for (Index first = 0; first < std::ssize(line.x); first += run) {
    const Index count = std::min(run, std::ssize(line.x) - first);
    const auto mean = [&](const std::vector<double>& values) {
      return std::reduce(&values[first], &values[first] + count) / static_cast<double>(count);
    };
    result.x.push_back(mean(line.x));
    result.y.push_back(mean(line.y));
  }
  return result;
}

std::string training_sections(const std::filesystem::path& metrics, Index batch, Index values_per_sample,
                              std::optional<double> pod_loss) {
  const Curves curves(metrics);
  if (curves.training.x.empty()) return html::section("Training", "The run has taken no steps.", "");
  const double steps = curves.training.x.back();
  Chart chart{.title = "Loss",
              .x = {.label = "step"},
              .y = {.label = "loss, in normalised units", .logarithmic = true},
              .lines = {thinned(curves.training)}};
  if (!curves.validation.x.empty()) chart.lines.push_back(thinned(curves.validation));
  if (pod_loss) {
    chart.lines.push_back({.name = "POD, on the report's data",
                           .x = {0, steps},
                           .y = {*pod_loss, *pod_loss},
                           .dashed = true,
                           .colour = 6});
  }
  const double samples_per_second = steps * static_cast<double>(batch) / std::max(curves.seconds, 1e-3);
  const std::string throughput = fmt::format(
      "{} in {}. Throughput at batches of {}, with validation and checkpoints: {:.0f} samples, or {:.1f} "
      "MB of fields, a second.",
      count_of(std::lround(steps), "step"), format_duration(curves.seconds), batch, samples_per_second,
      samples_per_second * static_cast<double>(values_per_sample * sizeof(float)) / 1e6);
  std::vector charts{chart};
  if (!curves.terms.empty()) {
    const auto is_positive = [](const auto& named) { return std::ranges::min(named.second.y) > 0; };
    Chart& terms = charts.emplace_back(
        Chart{.title = "Terms of the loss",
              .x = {.label = "step"},
              .y = {.label = "in training", .logarithmic = std::ranges::all_of(curves.terms, is_positive)}});
    for (const auto& [name, line] : curves.terms) terms.lines.emplace_back(thinned(line)).name = name;
  }
  return html::section("Training", throughput, html::in_a_grid(charts)) + noise_section(curves, batch);
}

}  // namespace whorl::workflows
