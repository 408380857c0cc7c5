#include <fmt/format.h>
#include <whorl/io/images/svg.h>
#include <whorl/workflows/support/chart.h>
#include <whorl/workflows/support/figure_files.h>

#include <algorithm>
#include <array>
#include <cmath>

namespace whorl::workflows {
namespace {

constexpr double width = 440;
constexpr double left = 66;
constexpr double right = width - 22;
constexpr double top = 34;
constexpr double bottom = 264;
constexpr double legend_top = bottom + 62;
constexpr double legend_row = 18;

/// Okabe and Ito's palette, whose colours stay distinct for colour-blind readers.
constexpr std::array colours{"#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000"};

bool can_show(const Chart::Axis& axis, double value) {
  return std::isfinite(value) && (!axis.logarithmic || value > 0);
}

/// An axis that reaches far from 1 has powers of ten.
std::string tick_label(const Chart::Axis& axis, const std::vector<double>& ticks, double tick) {
  if (!axis.logarithmic || !axis.ticks.empty() || (ticks.front() > 9e-4 && ticks.back() < 2e4))
    return fmt::format("{:.7g}", tick);
  constexpr std::array raised{"⁰", "¹", "²", "³", "⁴", "⁵", "⁶", "⁷", "⁸", "⁹"};
  std::string label = "10";
  for (const char digit : std::to_string(std::lround(std::log10(tick))))
    label += digit == '-' ? "⁻" : raised.at(digit - '0');
  return label;
}

/// Maps the values of one axis to positions on the page.
class Scale {
 public:
  Scale(const Chart& chart, bool is_x)
      : axis_(is_x ? chart.x : chart.y), from_(is_x ? left : bottom), to_(is_x ? right : top) {
    std::vector<double> values;
    for (const Chart::Line& line : chart.lines) {
      std::ranges::copy_if(is_x ? line.x : line.y, std::back_inserter(values),
                           [&](double value) { return can_show(axis_, value); });
    }
    if (values.empty()) values = {1};
    if (axis_.ticks.size() < 2)
      axis_.ticks = round_ticks(std::ranges::min(values), std::ranges::max(values), axis_.logarithmic);
  }

  const std::vector<double>& ticks() const { return axis_.ticks; }

  double place(double value) const {
    const auto along = [&](double at) { return axis_.logarithmic ? std::log(at) : at; };
    return from_ +
           (to_ - from_) * (along(value) - along(ticks().front())) / (along(ticks().back()) - along(ticks().front()));
  }

 private:
  Chart::Axis axis_;
  double from_;
  double to_;
};

std::string frame(const Chart& chart, const Scale& x, const Scale& y) {
  std::string svg = io::svg_text((left + right) / 2, top - 14, chart.title, "middle", R"( font-weight="bold")");
  for (const double tick : x.ticks()) {
    svg += fmt::format(R"(<path d="M{:.1f} {}V{}" stroke="#ddd"/>)", x.place(tick), top, bottom);
    svg += io::svg_text(x.place(tick), bottom + 17, tick_label(chart.x, x.ticks(), tick), "middle");
  }
  for (const double tick : y.ticks()) {
    svg += fmt::format(R"(<path d="M{} {:.1f}H{}" stroke="#ddd"/>)", left, y.place(tick), right);
    svg += io::svg_text(left - 6, y.place(tick) + 4, tick_label(chart.y, y.ticks(), tick), "end");
  }
  return svg + io::svg_text((left + right) / 2, bottom + 37, chart.x.label, "middle") +
         io::svg_text(-(top + bottom) / 2, 14, chart.y.label, "middle", R"svg( transform="rotate(-90)")svg");
}

std::string drawn(const Chart& chart) {
  const Scale x(chart, /*is_x=*/true);
  const Scale y(chart, /*is_x=*/false);
  std::string svg = frame(chart, x, y);
  double legend = legend_top - legend_row;
  for (std::size_t index = 0; index < chart.lines.size(); ++index) {
    const Chart::Line& line = chart.lines[index];
    const char* colour = colours[line.colour.value_or(index) % colours.size()];
    const auto mark = [&](double across, double down) {
      svg += fmt::format(R"(<circle cx="{:.1f}" cy="{:.1f}" r="3.5" fill="{}"/>)", across, down, colour);
    };
    std::string path;
    if (!line.name.empty()) {
      legend += legend_row;
      svg += io::svg_text(left + 36, legend, line.name, "start");
      if (line.joined) path = fmt::format("M{} {}h28", left, legend - 4);
      if (line.marked) mark(left + 14, legend - 4);
    }
    char pen = 'M';
    for (std::size_t i = 0; i < line.x.size(); ++i) {
      if (!can_show(chart.x, line.x[i]) || !can_show(chart.y, line.y[i])) {
        pen = 'M';
        continue;
      }
      if (line.joined) path += fmt::format("{}{:.1f} {:.1f}", pen, x.place(line.x[i]), y.place(line.y[i]));
      pen = 'L';
      if (line.marked) mark(x.place(line.x[i]), y.place(line.y[i]));
    }
    svg += fmt::format(R"(<path d="{}" fill="none" stroke="{}" stroke-width="2"{}/>)", path, colour,
                       line.dashed ? R"( stroke-dasharray="6 4")" : "");
    svg += '\n';
  }
  return svg;
}

}  // namespace

std::vector<double> round_ticks(double least, double most, bool logarithmic) {
  if (logarithmic) std::tie(least, most) = std::pair{std::log10(least), std::log10(most)};
  if (most - least <= 1e-9 * std::abs(most)) most = least + (least == 0 || logarithmic ? 1 : std::abs(least));
  const double decade = std::pow(10, std::floor(std::log10((most - least) / 6)));
  const double wanted = (most - least) / 6 / decade;
  const double multiple = wanted > 2 ? 5 : 2;
  double step = decade * (wanted > 5 ? 10 : multiple);
  if (logarithmic) step = std::ceil(step);
  std::vector<double> ticks;
  for (auto i = std::llround(std::floor(least / step)); i <= std::llround(std::ceil(most / step)); ++i) {
    const double tick = static_cast<double>(i) * step;
    ticks.push_back(logarithmic ? std::pow(10, tick) : tick);
  }
  return ticks;
}

std::string to_csv(const Chart& chart) {
  std::string rows = fmt::format("line,{},{}\n", csv_text(chart.x.label), csv_text(chart.y.label));
  for (const Chart::Line& line : chart.lines) {
    for (std::size_t i = 0; i < line.x.size(); ++i)
      rows += fmt::format("{},{:.9g},{:.9g}\n", csv_text(line.name), line.x[i], line.y[i]);
  }
  return rows;
}

std::string to_svg(const std::vector<Chart>& charts) {
  std::string body;
  double total_width = 0;
  double height = 0;
  for (const Chart& chart : charts) {
    body += fmt::format("<g transform=\"translate({})\">{}</g>\n", total_width, drawn(chart));
    total_width += width;
    const auto named = std::ranges::count_if(chart.lines, [](const Chart::Line& line) { return !line.name.empty(); });
    height = std::max(height, legend_top + legend_row * static_cast<double>(named));
  }
  return io::svg_document(total_width, height, body);
}

}  // namespace whorl::workflows
