#include <fmt/format.h>
#include <whorl/apps/whorl/report/html.h>

#include <cmath>

namespace whorl::app::html {

std::string section(const std::string& title, const std::string& remark, const std::string& body) {
  return fmt::format("<h2>{}</h2>\n<p>{}</p>\n{}\n", escaped(title), escaped(remark), body);
}

std::string in_a_grid(const std::vector<Chart>& charts) {
  std::string text;
  for (const Chart& chart : charts) text += to_svg({chart});
  return fmt::format("<div class=\"charts\">{}</div>\n", text);
}

std::string table(const std::vector<Words>& rows) {
  std::string text;
  for (const Words& row : rows) {
    text += "<tr>";
    for (const std::string& cell : row)
      text += fmt::format("<{0}>{1}</{0}>", &row == rows.data() ? "th" : "td", escaped(cell));
    text += "</tr>\n";
  }
  return "<table>" + text + "</table>\n";
}

std::string figure(double value) { return std::isfinite(value) ? fmt::format("{:.4g}", value) : "–"; }

}  // namespace whorl::app::html
