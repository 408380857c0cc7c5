#include <whorl/core/check.h>
#include <whorl/workflows/bench/scale_report.h>
#include <whorl/workflows/bench/sum_timing.h>
#include <whorl/workflows/support/chart.h>
#include <whorl/workflows/support/json.h>

#include <cmath>
#include <nlohmann/json.hpp>

namespace whorl::workflows {
namespace {

constexpr int most_projected_ranks = 4096;

Json rows_of(const std::vector<ScalePoint>& points, bool weak) {
  Json rows = Json::array();
  const ScalePoint& base = points.front();
  for (const ScalePoint& point : points) {
    const StepTiming& timing = weak ? point.weak : point.strong;
    if (timing.seconds == 0) continue;
    const double more_ranks = static_cast<double>(point.ranks) / base.ranks;
    const double speed_up = (weak ? base.weak.seconds * more_ranks : base.strong.seconds) / timing.seconds;
    rows.push_back({{"ranks", point.ranks},
                    {"hosts", point.hosts},
                    {"step_ms", 1e3 * timing.seconds},
                    {"speed_up", speed_up},
                    {"efficiency", speed_up / more_ranks},
                    {"compute", timing.compute()},
                    {"communication", timing.communication},
                    {"input", timing.input}});
  }
  return rows;
}

/// Projects a step as the largest point's own work plus its all-reduces, with no overlap between them.
Json projection_of(const std::vector<ScalePoint>& points, const Link& link) {
  const ScalePoint& base = points.front();
  const auto efficiency = [&](double gradient_seconds, int ranks) {
    const double own = points.back().weak.seconds * (1 - points.back().weak.communication);
    return base.weak.seconds / (own + gradient_seconds + base.small_sums * link.tree_seconds(0, ranks));
  };
  Json rows = Json::array();
  for (int ranks = 4; ranks <= most_projected_ranks; ranks *= 4) {
    if (ranks <= points.back().ranks) continue;
    rows.push_back({{"ranks", ranks},
                    {"ring_efficiency", efficiency(link.ring_seconds(base.gradient_bytes, ranks), ranks)},
                    {"tree_efficiency", efficiency(link.tree_seconds(base.gradient_bytes, ranks), ranks)}});
  }
  return {{"measured", false},
          {"latency_us", 1e6 * link.latency},
          {"bandwidth_gb_per_second", link.bandwidth / 1e9},
          {"weak", rows}};
}

std::string table_of(const std::string& title, const Json& rows) {
  std::string text = fmt::format("\n{}\n{:>6}{:>7}{:>12}{:>10}{:>12}{:>9}{:>15}{:>7}\n", title, "ranks", "hosts",
                                 "ms a step", "speed-up", "efficiency", "compute", "communication", "input");
  for (const Json& row : rows) {
    const auto percent = [&](const char* key) { return 100 * row[key].get<double>(); };
    text += fmt::format("{:>6}{:>7}{:>12.2f}{:>10.2f}{:>11.1f}%{:>8.1f}%{:>14.1f}%{:>6.1f}%\n", row["ranks"].get<int>(),
                        row["hosts"].get<int>(), row["step_ms"].get<double>(), row["speed_up"].get<double>(),
                        percent("efficiency"), percent("compute"), percent("communication"), percent("input"));
  }
  return text;
}

Chart::Line line_of(const std::string& name, const Json& rows, const char* key, double factor, bool measured = true) {
  Chart::Line line{.name = name, .dashed = !measured, .marked = measured};
  for (const Json& row : rows) {
    line.x.push_back(row["ranks"]);
    line.y.push_back(factor * row[key].get<double>());
  }
  return line;
}

Chart::Axis ranks_axis(int least, int most) {
  Chart::Axis axis{.label = "ranks", .logarithmic = true, .ticks = {static_cast<double>(least)}};
  while (axis.ticks.size() < 2 || axis.ticks.back() < most)
    axis.ticks.push_back(axis.ticks.back() * (most > 128 * least ? 4 : 2));
  return axis;
}

}  // namespace

double Link::ring_seconds(double bytes, double ranks) const {
  return 2 * (ranks - 1) * latency + bus_factor(ranks) * bytes / bandwidth;
}

double Link::tree_seconds(double bytes, double ranks) const {
  return 2 * std::ceil(std::log2(ranks)) * latency + bus_factor(ranks) * bytes / bandwidth;
}

// Least squares for latency * hops + sent / bandwidth = 1, with the hops and the bytes sent divided by each time.
std::optional<Link> Link::fit(const std::vector<ScalePoint>& points) {
  // Links between hosts are the ones that count at scale.
  const bool spans_hosts = std::ranges::any_of(points, [](const ScalePoint& point) { return point.hosts > 1; });
  double hh = 0;
  double hs = 0;
  double ss = 0;
  double h = 0;
  double s = 0;
  for (const ScalePoint& point : points) {
    for (std::size_t i = 0; i < point.sum_bytes.size() && (point.hosts > 1 || !spans_hosts); ++i) {
      const double hops = 2 * (point.ranks - 1) / point.sum_seconds[i];
      const double sent = bus_factor(point.ranks) * point.sum_bytes[i] / point.sum_seconds[i];
      hh += hops * hops;
      hs += hops * sent;
      ss += sent * sent;
      h += hops;
      s += sent;
    }
  }
  const double determinant = hh * ss - hs * hs;
  if (determinant <= 0) return std::nullopt;
  const Link link{.latency = (h * ss - s * hs) / determinant, .bandwidth = determinant / (s * hh - h * hs)};
  return link.latency > 0 && link.bandwidth > 0 ? std::optional(link) : std::nullopt;
}

Json ScaleReport::json() const {
  return {{"format_version", 1},
          {"study", points.front().study},
          {"weak", rows_of(points, /*weak=*/true)},
          {"strong", rows_of(points, /*weak=*/false)},
          {"projection", link ? projection_of(points, *link) : Json()}};
}

std::string ScaleReport::text() const {
  const Json all = json();
  std::string text = points.front().study + '\n' + table_of("Weak scaling: that batch on each rank", all["weak"]) +
                     table_of("Strong scaling: that batch over all ranks", all["strong"]);
  if (!link)
    return text + fmt::format("\nA projection needs steady timings on several ranks, or {} and {}.\n", "latency"_option,
                              "bandwidth"_option);
  text += fmt::format(
      "\nPROJECTION, NOT MEASURED: weak efficiency with one rank a GPU or CPU, if every link has a latency of {:.3g} "
      "us and\n"
      "a bandwidth of {:.3g} GB/s, no sum overlaps with computing, and no rank or file is late.\n{:>6}{:>12}{:>12}\n",
      1e6 * link->latency, link->bandwidth / 1e9, "ranks", "by ring", "by tree");
  for (const Json& row : all["projection"]["weak"]) {
    text += fmt::format("{:>6}{:>11.1f}%{:>11.1f}%\n", row["ranks"].get<int>(),
                        100 * row["ring_efficiency"].get<double>(), 100 * row["tree_efficiency"].get<double>());
  }
  if (points.back().hosts == 1)
    text += fmt::format("No network was measured: {} and {} can give a cluster's figures.\n", "latency"_option,
                        "bandwidth"_option);
  return text;
}

std::string ScaleReport::svg() const {
  const Json all = json();
  const int least = points.front().ranks;
  const Chart::Axis measured = ranks_axis(least, points.back().ranks);
  Chart::Line ideal{.name = "ideal", .x = measured.ticks, .y = measured.ticks, .dashed = true};
  for (double& speed_up : ideal.y) speed_up /= least;

  std::vector<Chart> charts{
      {.title = "Speed-up, measured",
       .x = measured,
       .y = {.label = "speed-up", .logarithmic = true, .ticks = ideal.y},
       .lines = {line_of("weak", all["weak"], "speed_up", 1), line_of("strong", all["strong"], "speed_up", 1), ideal}},
      {.title = "Shares of a step in weak scaling, measured",
       .x = measured,
       .y = {.label = "% of the step", .ticks = {0, 25, 50, 75, 100}},
       .lines = {line_of("compute", all["weak"], "compute", 100),
                 line_of("communication", all["weak"], "communication", 100),
                 line_of("input", all["weak"], "input", 100)}},
      {.title = link ? "Weak efficiency, measured and projected" : "Weak efficiency, measured",
       .x = link ? ranks_axis(least, std::max(points.back().ranks, most_projected_ranks)) : measured,
       .y = {.label = "efficiency (%)"},
       .lines = {line_of("measured", all["weak"], "efficiency", 100)}}};
  for (const Chart::Line& line : {charts[0].lines[0], charts[0].lines[1]}) {
    std::vector<double>& ticks = charts[0].y.ticks;
    for (const double speed_up : line.y) {
      while (speed_up < ticks.front()) ticks.insert(ticks.begin(), ticks.front() / 2);
      while (speed_up > ticks.back()) ticks.push_back(2 * ticks.back());
    }
  }
  if (link) {
    const Json& rows = all["projection"]["weak"];
    charts[2].lines.push_back(
        line_of("projection, by ring (not measured)", rows, "ring_efficiency", 100, /*measured=*/false));
    charts[2].lines.push_back(
        line_of("projection, by tree (not measured)", rows, "tree_efficiency", 100, /*measured=*/false));
  }
  return to_svg(charts);
}

}  // namespace whorl::workflows
