// Explains a wrong result to a student.
#pragma once

#include <whorl/core/shape.h>

#include <string>
#include <vector>

namespace whorl::labs {

/// Returns a name such as "y[n=0, z=0, y=3, x=1, c=2]", or "sums[4]" for a flat list.
std::string name_of_value(const std::string& name, const Shape& shape, Index index);

struct Comparison {
  std::string name;
  Shape shape;
  std::vector<double> actual;
  std::vector<double> expected;
  std::vector<double> before;  ///< The output's earlier values, if the result accumulates.
  double tolerance;            ///< Relative to each value's magnitude plus a typical magnitude.
};

/// Returns which values are wrong and what they have in common, or an empty string if all are right.
std::string explain_wrong_values(const Comparison& comparison);

}  // namespace whorl::labs
