#include <whorl/core/check.h>
#include <whorl/io/layouts/conventions/conventions.h>
#include <whorl/io/layouts/conventions/flexi.h>
#include <whorl/io/layouts/hdf5/access.h>
#include <whorl/io/layouts/hdf5/listing.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <numbers>

namespace whorl::io::detail {
namespace {

namespace fs = std::filesystem;
using hdf5::Handle;

constexpr Index most_nodes = 64;
constexpr Index most_elements = Index{1} << 26;

/// Newton's method on a Legendre polynomial, or for Lobatto's nodes on (1 - x^2) times its derivative.
double legendre_root(Index degree, bool lobatto, double x) {
  const auto n = static_cast<unsigned>(degree);
  for (int round = 0; round < 20; ++round) {
    const double scaled_slope = n * (std::legendre(n - 1, x) - x * std::legendre(n, x));
    x -= lobatto ? scaled_slope / (-std::legendre(n, x) * n * (n + 1))
                 : std::legendre(n, x) * (1 - x * x) / scaled_slope;
  }
  return x;
}

std::vector<double> nodes_of(const std::string& type, Index count) {
  require(type == "GAUSS" || type == "GAUSS-LOBATTO" || type == "CHEBYSHEV-GAUSS-LOBATTO" || type == "VISU",
          "its NodeType '{}' is not known", type);
  std::vector<double> nodes(count);
  for (Index i = 0; i < count && count > 1; ++i) {
    const double along = static_cast<double>(i) / static_cast<double>(count - 1);
    nodes[i] = type == "VISU" ? 2 * along - 1 : -std::cos(std::numbers::pi * along);
    if (type == "GAUSS-LOBATTO" && i > 0 && i < count - 1) nodes[i] = legendre_root(count - 1, true, nodes[i]);
    if (type == "GAUSS")
      nodes[i] = legendre_root(
          count, false,
          -std::cos(std::numbers::pi * (static_cast<double>(i) + 0.75) / (static_cast<double>(count) + 0.5)));
  }
  return nodes;
}

/// The state names it as the solver saw it, from wherever that ran.
std::string find_mesh(const std::string& state, const fs::path& named) {
  const fs::path folder = fs::path(state).parent_path();
  std::error_code ignored;
  for (const fs::path& place : {folder / named, folder / named.filename(), folder / ".." / named.filename(), named}) {
    if (fs::is_regular_file(place, ignored)) return place;
  }
  fail<InputError>("its mesh {} is missing. Put that beside it", named.string());
}

/// Only the Navier-Stokes equations have velocities, which are not among their variables.
void add_variables(const std::vector<std::string>& names, FlexiState& state) {
  const std::vector<Index>& shape = state.solution.shape;
  require(std::ssize(names) >= shape[4], "its VarNames name {} of its {} variables", names.size(), shape[4]);
  for (Index i = 0; i < shape[4]; ++i) state.variables[names[i]] = {.index = i};
  const auto density = state.variables.find("Density");
  // A plane's state may keep the place of the third momentum.
  const Index velocities = shape[1] > 1 || shape[2] == 1 ? 3 : 2;
  for (Index i = 0; i < velocities && density != state.variables.end(); ++i) {
    const auto momentum = state.variables.find(std::string("Momentum") + "XYZ"[i]);
    if (momentum == state.variables.end()) continue;
    state.variables[std::string(1, "uvw"[i])] = {.index = momentum->second.index, .density = density->second.index};
  }
}

/// Reads the column FV_Elems of /ElemData, if there is one.
std::vector<bool> elements_with_sub_cells(hid_t root, Index count) {
  const std::vector<std::string> names = hdf5::attribute(root, "VarNamesAdd").texts;
  const Index column = std::ranges::find(names, "FV_Elems") - names.begin();
  std::vector<bool> flags(count);
  if (column == std::ssize(names)) return flags;
  const Handle table(H5Dopen2(root, "ElemData", H5P_DEFAULT));
  const bool fits = hdf5::shape_of(*Handle(H5Dget_space(*table))) == std::vector{count, std::ssize(names)};
  std::vector<double> values(fits ? count * names.size() : 0);
  require(fits && H5Dread(*table, H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, H5P_DEFAULT, values.data()) >= 0,
          "its /ElemData, which says which elements are finite volumes, cannot be read");
  for (Index element = 0; element < count; ++element) flags[element] = values[element * names.size() + column] > 0.5;
  return flags;
}

/// Adds the state's variables at the centres of equal parts of each element, and the positions of those centres.
void add_computed_arrays(const FlexiState& state, std::vector<Array>& arrays) {
  const Extent cells = each_axis([&](int axis) { return state.mesh.grid[axis] * state.solution.shape[axis + 1]; });
  const int flat = cells[0] == 1 ? 1 : 0;
  const auto add = [&](Array array) {
    array.storage = Storage::flexi;
    array.type = NumberType::from_numpy("f8");
    array.sources = {state.mesh_file};
    arrays.push_back(std::move(array));
  };
  const bool has_velocities =
      std::ranges::any_of(state.variables, [](const auto& named) { return named.second.density.has_value(); });
  for (const auto& [name, variable] : state.variables) {
    add({.path = "/" + name,
         .shape = {cells.begin() + flat, cells.end()},
         .axes = std::string("zyx").substr(flat),
         .ancillary = has_velocities && !variable.density});
  }
  for (int axis = flat; axis < 3 && !state.mesh.nodes[axis].empty(); ++axis) {
    const char letter = "zyx"[axis];
    add({.path = std::string("/") + letter, .shape = {cells[axis]}, .ancillary = true, .letter = letter});
  }
}

}  // namespace

FlexiState read_flexi_state(const std::string& file) {
  const hdf5::Reading reading(file);
  const Handle root = hdf5::open_file(file);
  FlexiState state{.solution = describe_data_set(file, "/DG_Solution")};
  const std::vector<Index>& shape = state.solution.shape;
  require(shape.size() == 5 && std::ranges::min(shape) > 0 && shape[2] == shape[3] &&
              (shape[1] == shape[2] || shape[1] == 1),
          "/DG_Solution has the shape {}, not (element, k, j, i, variable)", format_shape(shape));
  require(shape[0] <= most_elements && shape[2] <= most_nodes,
          "it has more than {} elements or {} nodes along an edge, which are the limits", most_elements, most_nodes);

  add_variables(hdf5::attribute(*root, "VarNames").texts, state);
  state.nodes = nodes_of(hdf5::attribute(*root, "NodeType").text(), shape[2]);
  state.has_sub_cells = elements_with_sub_cells(*root, shape[0]);
  state.mesh_file = find_mesh(file, hdf5::attribute(*root, "MeshFile").text());
  state.mesh = FlexiMesh::read(state.mesh_file, shape[0]);
  return state;
}

bool apply_flexi(const ListedFile& file) {
  std::vector<Array>& arrays = file.listing.arrays;
  if (file.listing.format != FileFormat::hdf5 || file.find("/DG_Solution") == nullptr) return false;
  for (Array& array : arrays) array.ancillary = true;
  try {
    add_computed_arrays(read_flexi_state(file.listing.file), arrays);
  } catch (const InputError& cause) {
    std::vector<std::string> names = file.attribute("/", "VarNames").texts;
    names.insert(names.end(), {"u", "v", "w"});
    for (const std::string& name : names) {
      arrays.push_back({.path = "/" + name,
                        .shape = {1, 1, 1},
                        .defect = fmt::format("it comes from a FLEXI state, but {}", cause.what()),
                        .axes = "zyx"});
    }
  }
  return true;
}

}  // namespace whorl::io::detail
