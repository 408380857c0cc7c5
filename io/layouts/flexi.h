// Describes the state files of the solver FLEXI, for Cartesian meshes.
#pragma once

#include <whorl/io/layouts/catalog.h>

#include <map>

namespace whorl::io::detail {

struct FlexiState {
  struct Variable {
    Index index;
    bool over_density;  ///< Whether to divide by the density, which turns a momentum into a velocity.
  };

  Array solution;  ///< (element, k, j, i, variable)
  std::map<std::string, Variable> variables;
  std::vector<double> nodes;  ///< The positions of the nodes along an element's edge, from -1 to 1.
  std::string mesh;
  Extent grid{};                ///< The number of elements along z, y and x.
  std::vector<Index> elements;  ///< The index of the element at each position in `grid`.
};

FlexiState read_flexi_state(const std::string& file);

/// Adds arrays for the velocities u, v and w and for the state's own variables, interpolated to a uniform grid. If the
/// mesh is unsuitable, `Array::defect` says why.
void add_flexi_fields(Listing& listing);

}  // namespace whorl::io::detail
