#pragma once

#include <whorl/core/shape.h>

#include <string>
#include <vector>

namespace whorl::labs {

/// "y[n=0, z=0, y=3, x=1, c=2]", or "sums[4]" for a plain list.
std::string name_of_value(const std::string& name, const Shape& shape, Index index);

struct Comparison {
  std::string name;
  Shape shape;
  std::vector<double> actual;
  std::vector<double> expected;
  std::vector<double> before;  ///< What the result was to be added to, if anything.
  double tolerance;            ///< Of each value, plus that of a typical one.
};

/// Which values are wrong and what they have in common. Empty if all are right.
std::string explain_wrong_values(const Comparison& comparison);

}  // namespace whorl::labs
