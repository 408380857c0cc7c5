#include <fmt/format.h>
#include <whorl/apps/rl/report.h>
#include <whorl/io/support/atomic_file.h>
#include <whorl/io/support/escaped.h>
#include <whorl/workflows/report/html.h>
#include <whorl/workflows/report/training_curves.h>
#include <whorl/workflows/support/text.h>

#include <algorithm>
#include <numeric>
#include <sstream>

namespace whorl::rl {

namespace html = workflows::html;
using workflows::Chart;
using workflows::count_of;
using workflows::Metadata;
using workflows::RunFolder;
using workflows::thinned;
using workflows::Words;

namespace {

struct Contender {
  std::string name;
  const Score* score;
};

std::vector<Contender> contenders_in(const MetricsLog& metrics) {
  std::vector<Contender> all;
  if (!metrics.greedy.empty() && metrics.greedy.rbegin()->first > 0)
    all.push_back({"learned policy", &metrics.greedy.rbegin()->second});
  if (const std::optional<double> best = metrics.best_constant())
    all.push_back({fmt::format("best constant, {}", *best), &metrics.constants.at(*best)});
  if (metrics.constants.contains(0)) all.push_back({"no model", &metrics.constants.at(0)});
  if (metrics.greedy.contains(0)) all.push_back({"untrained policy", &metrics.greedy.at(0)});
  return all;
}

void add_point(Chart::Line& line, double x, double y) {
  line.x.push_back(x);
  line.y.push_back(y);
}

std::string summary(const MetricsLog& metrics) {
  const std::optional<double> best = metrics.best_constant();
  std::vector<Words> rows{{"Closure", "Return", "Mean Cs", "Its standard deviation"}};
  for (const auto& [name, score] : contenders_in(metrics))
    rows.push_back({name, html::figure(score->total), html::figure(score->mean_cs), html::figure(score->cs_spread)});
  if (!best || metrics.greedy.empty()) return "<p>" + io::escaped(metrics.verdict()) + "</p>\n" + html::table(rows);

  const double rival = metrics.constants.at(*best).total;
  std::string text =
      html::remark(metrics.greedy.rbegin()->second.total >= rival - 0.1 * std::abs(rival), metrics.verdict()) +
      "<p>A step's reward is at most 1, so a constant that comes near that leaves a policy little to win. The best "
      "constant is chosen on the held-out data itself, which favours it. The policy is the last, not the best.</p>\n";
  if (*best == metrics.constants.begin()->first || *best == metrics.constants.rbegin()->first)
    text += html::remark(false, "The best constant is at an end of those tried. Give more with --constants.");
  return text + html::table(rows);
}

std::string spectra(const MetricsLog& metrics, const Metadata& run) {
  Chart::Line reference{.name = "reference", .dashed = true};
  std::istringstream shells(run.at("reference"));
  for (std::string shell; std::getline(shells, shell, ',');)
    add_point(reference, static_cast<double>(reference.x.size() + 1), std::stod(shell));
  Chart energy{.title = "Energy spectrum", .x = {"k", true}, .y = {"E(k)", true}, .lines = {reference}};
  Chart ratio{.title = "Over the reference", .x = {"k"}, .y = {"ratio", true}, .lines = {reference}};
  std::ranges::fill(ratio.lines[0].y, 1);
  for (const auto& [name, score] : contenders_in(metrics)) {
    if (score->spectrum.size() != reference.x.size()) continue;
    energy.lines.push_back({.name = name, .x = reference.x, .y = score->spectrum, .marked = true});
    ratio.lines.push_back(energy.lines.back());
    std::ranges::transform(score->spectrum, reference.y, ratio.lines.back().y.begin(), std::divides());
  }
  Chart::Line constants{.name = "uniform Cs", .marked = true};
  for (const auto& [constant, score] : metrics.constants) add_point(constants, constant, score.total);
  std::vector<Chart> charts{energy, ratio};
  if (!constants.x.empty())
    charts.push_back({.title = "Constants", .x = {"Cs"}, .y = {"return"}, .lines = {constants}});
  return html::section("Spectra",
                       fmt::format("Means over the held-out episodes, in the {} convention.", run.at("convention")),
                       html::in_a_grid(charts));
}

std::string learning_curves(const MetricsLog& metrics) {
  if (metrics.iterations.empty()) return "";
  const auto training = [&](const auto& value) {
    Chart::Line line{.name = "training, with noise"};
    for (const Iteration& iteration : metrics.iterations)
      add_point(line, static_cast<double>(iteration.number), value(iteration));
    return thinned(line);
  };
  const auto chart = [&](const char* title, double Iteration::* trained, double Score::* evaluated) {
    Chart::Line greedy{.name = "held out, greedy"};
    for (const auto& [iteration, score] : metrics.greedy)
      add_point(greedy, static_cast<double>(iteration), score.*evaluated);
    Chart curves{.title = title, .x = {"iteration"}, .lines = {training(std::mem_fn(trained)), thinned(greedy)}};
    if (const std::optional<double> best = metrics.best_constant()) {
      const double level = metrics.constants.at(*best).*evaluated;
      curves.lines.push_back({.name = "held out, best constant",
                              .x = {0, static_cast<double>(metrics.iterations.back().number)},
                              .y = {level, level},
                              .dashed = true});
    }
    return curves;
  };
  const Chart critic{.title = "The critic's mean square error",
                     .x = {"iteration"},
                     .y = {.logarithmic = true},
                     .lines = {training([](const Iteration& iteration) { return iteration.losses.value; })}};
  return html::section("Learning",
                       fmt::format("{} took {:.0f} s.", count_of(metrics.iterations.back().number, "iteration"),
                                   metrics.iterations.back().seconds),
                       html::in_a_grid({chart("Return", &Iteration::mean_return, &Score::total),
                                        chart("Mean Cs", &Iteration::mean_cs, &Score::mean_cs), critic}));
}

std::string failures(const MetricsLog& metrics) {
  if (metrics.failures.empty()) return "";
  std::vector<Words> rows{{"The latest"}};
  for (auto failure = metrics.failures.rbegin(); failure != metrics.failures.rend() && rows.size() <= 20; ++failure)
    rows.push_back({*failure});
  return html::section("Failures", count_of(std::ssize(metrics.failures), "solver") + " failed.", html::table(rows));
}

}  // namespace

void write_closure_report(const RunFolder& folder, const MetricsLog& metrics, const Metadata& run,
                          const std::filesystem::path& file) {
  io::write_atomically(file, html::page(folder, summary(metrics) + learning_curves(metrics) + spectra(metrics, run) +
                                                    failures(metrics)));
}

}  // namespace whorl::rl
