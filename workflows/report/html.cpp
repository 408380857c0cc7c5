#include <fmt/format.h>
#include <whorl/io/support/atomic_file.h>
#include <whorl/io/support/escaped.h>
#include <whorl/workflows/report/html.h>
#include <whorl/workflows/support/figure_files.h>

#include <cmath>

namespace whorl::workflows::html {
namespace {

constexpr std::string_view head = R"(<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="whorl-format-version" content="1">
<style>
body { font: 15px/1.5 system-ui, sans-serif; color: #1a1a1a; background: white; max-width: 1320px; margin: 2em auto; padding: 0 1em; }
h2 { margin-top: 1.8em; border-bottom: 1px solid #ddd; }
svg { width: 100%; height: auto; font-family: sans-serif; }
.charts { display: grid; grid-template-columns: repeat(auto-fill, minmax(380px, 1fr)); }
.slices { display: grid; grid-template-columns: repeat(3, 1fr); align-items: center; }
.good, .bad { padding: 0.6em 1em; border-left: 5px solid #009e73; background: #eef8f4; }
.bad { border-color: #d55e00; background: #fdf1e8; }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; }
th, td { padding: 0.2em 1em; text-align: right; border-bottom: 1px solid #eee; }
th:nth-child(-n+2), td:nth-child(-n+2) { text-align: left; }
pre { background: #f6f6f6; padding: 1em; white-space: pre-wrap; overflow-wrap: anywhere; }
</style>
)";

}  // namespace

std::string page(const RunFolder& folder, const std::string& body) {
  return fmt::format(
      "{0}<title>{1}</title></head><body>\n<h1>{1}</h1>\n{2}<h2>Settings</h2>\n<pre>{3}</pre>\n</body></html>\n", head,
      io::escaped("Whorl report on " + std::filesystem::weakly_canonical(folder.path()).filename().string()), body,
      io::escaped(io::read_text(folder.config())));
}

std::string remark(bool is_good, const std::string& text) {
  return fmt::format("<p class=\"{}\">{}</p>\n", is_good ? "good" : "bad", io::escaped(text));
}

std::string section(const std::string& title, const std::string& remark, const std::string& body) {
  return fmt::format("<h2>{}</h2>\n<p>{}</p>\n{}\n", io::escaped(title), io::escaped(remark), body);
}

std::string in_a_grid(const std::vector<Chart>& charts) {
  std::string text;
  for (const Chart& chart : charts) {
    text += to_svg({chart});
    FigureFiles::add(
        [&] { return FigureFiles::Figure{.title = chart.title, .svg = to_svg({chart}), .csv = to_csv(chart)}; });
  }
  return fmt::format("<div class=\"charts\">{}</div>\n", text);
}

std::string table(const std::vector<Words>& rows) {
  std::string text;
  for (const Words& row : rows) {
    text += "<tr>";
    for (const std::string& cell : row)
      text += fmt::format("<{0}>{1}</{0}>", &row == rows.data() ? "th" : "td", io::escaped(cell));
    text += "</tr>\n";
  }
  return "<table>" + text + "</table>\n";
}

std::string figure(double value) { return std::isnan(value) ? "–" : fmt::format("{:.4g}", value); }

}  // namespace whorl::workflows::html
