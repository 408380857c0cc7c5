// Describes the state files of the solver FLEXI, for Cartesian meshes.
#pragma once

#include <whorl/io/layouts/catalog.h>
#include <whorl/io/layouts/conventions/flexi_mesh.h>

#include <map>

namespace whorl::io::detail {

struct FlexiState {
  struct Variable {
    Index index;
    std::optional<Index> density;  ///< The variable to divide by, which turns a momentum into a velocity.
  };

  Array solution;  ///< (element, k, j, i, variable)
  std::map<std::string, Variable> variables;
  std::vector<double> nodes;  ///< The positions of the nodes along an element's edge, from -1 to 1.
  /// Whether each element holds the means of equal finite-volume cells, and not a polynomial.
  std::vector<bool> has_sub_cells;
  std::string mesh_file;
  FlexiMesh mesh;
};

/// An InputError from here gives only the cause.
FlexiState read_flexi_state(const std::string& file);

}  // namespace whorl::io::detail
