// The states that the solver FLEXI writes, on a Cartesian mesh.
#pragma once

#include <whorl/io/layouts/catalog.h>

#include <map>

namespace whorl::io::detail {

struct FlexiState {
  struct Variable {
    Index index;
    bool over_density;  ///< A velocity, from a momentum.
  };

  Array solution;  ///< (element, k, j, i, variable)
  std::map<std::string, Variable> variables;
  std::vector<double> nodes;  ///< Along an edge, from -1 to 1.
  std::string mesh;
  Extent grid{};                ///< Elements along z, y and x.
  std::vector<Index> elements;  ///< Which of them is at each place of the grid.
};

FlexiState read_flexi_state(const std::string& file);

/// Adds the velocities u, v and w, and the state's own variables, on a uniform grid. They have a defect if the mesh
/// will not do.
void add_flexi_fields(Listing& listing);

}  // namespace whorl::io::detail
