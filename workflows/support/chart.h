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
    std::vector<double> ticks;  ///< If empty, round numbers that span the values are chosen.
  };

  struct Line {
    std::string name;  ///< A line without a name is left out of the legend.
    std::vector<double> x;
    std::vector<double> y;  ///< Points that an axis cannot show are left out.
    bool dashed = false;
    bool marked = false;
    bool joined = true;
    std::optional<std::size_t> colour;  ///< An index into the palette. Default: the line's own index.
  };

  std::string title;
  Axis x;
  Axis y;
  std::vector<Line> lines;
};

/// Returns about six round numbers that enclose a range.
std::vector<double> round_ticks(double least, double most, bool logarithmic = false);

/// Returns an SVG document with the charts side by side.
std::string to_svg(const std::vector<Chart>& charts);

/// Returns a row for each point, with its line's name.
std::string to_csv(const Chart& chart);

}  // namespace whorl::workflows
