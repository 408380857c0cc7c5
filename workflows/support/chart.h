// Line charts, as SVG.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace whorl::workflows {

struct Chart {
  struct Axis {
    std::string label;
    bool logarithmic = false;
    std::vector<double> ticks;  ///< If empty, round numbers that span the values.
  };

  struct Line {
    std::string name;  ///< One without a name is left out of the legend.
    std::vector<double> x;
    std::vector<double> y;  ///< Points that an axis cannot show are left out.
    bool dashed = false;
    bool marked = false;
    bool joined = true;
    std::optional<std::size_t> colour;  ///< Which of the palette; by default, the next.
  };

  std::string title;
  Axis x;
  Axis y;
  std::vector<Line> lines;
};

/// Side by side.
std::string to_svg(const std::vector<Chart>& charts);

/// `anchor` is "start", "middle" or "end". `more` are further attributes.
std::string svg_text(double x, double y, const std::string& text, const char* anchor, const char* more = "");

}  // namespace whorl::workflows
