// Line charts, as SVG.
#pragma once

#include <string>
#include <vector>

namespace whorl::app {

struct Chart {
  struct Axis {
    std::string label;
    bool logarithmic = false;
    std::vector<double> ticks;  ///< If empty, round numbers that span the values.
  };

  struct Line {
    std::string name;
    std::vector<double> x;
    std::vector<double> y;  ///< Points that an axis cannot show are left out.
    bool dashed = false;
    bool marked = false;
  };

  std::string title;
  Axis x;
  Axis y;
  std::vector<Line> lines;
};

/// Side by side.
std::string to_svg(const std::vector<Chart>& charts);

/// For the text of an element or an attribute, in XML or HTML.
std::string escaped(const std::string& text);

}  // namespace whorl::app
