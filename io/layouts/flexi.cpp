#include <whorl/core/check.h>
#include <whorl/io/layouts/flexi.h>
#include <whorl/io/layouts/hdf5_access.h>
#include <whorl/io/layouts/hdf5_listing.h>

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

/// A table of three columns.
std::vector<double> read_triples(hid_t mesh, const char* name, Index most_rows) {
  const Handle data_set(H5Dopen2(mesh, name, H5P_DEFAULT));
  const std::vector<Index> shape =
      data_set.valid() ? hdf5::shape_of(*Handle(H5Dget_space(*data_set))) : std::vector<Index>();
  if (shape.size() != 2 || shape[1] != 3 || shape[0] > most_rows) return {};
  std::vector<double> values(3 * shape[0]);
  return H5Dread(*data_set, H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, H5P_DEFAULT, values.data()) >= 0
             ? values
             : std::vector<double>();
}

/// Each element's own axes must run along x, y and z.
bool is_aligned(const std::vector<double>& corners, Index elements) {
  const Index each = std::ssize(corners) / 3 / elements;
  const Index edge = std::llround(std::cbrt(each));
  if (edge < 2 || edge * edge * edge != each) return true;  // there are no corners to go by
  for (Index element = 0; element < elements; ++element) {
    const double* origin = &corners[3 * each * element];
    for (Index axis = 0, step = edge - 1; axis < 3; ++axis, step *= edge) {
      const double* end = origin + 3 * step;
      const double along = end[axis] - origin[axis];
      if (!(along > (1 - 1e-9) * std::hypot(end[0] - origin[0], end[1] - origin[1], end[2] - origin[2]))) return false;
    }
  }
  return true;
}

void place_elements(FlexiState& state) {
  const Index count = state.solution.shape[0];
  const Handle mesh = hdf5::open_file(state.mesh);
  const std::vector<double> places = read_triples(*mesh, "Elem_IJK", count);
  const auto expect = [&](bool cartesian) {
    require(cartesian, "its mesh {} is not one Cartesian block of its {} elements", state.mesh, count);
  };
  expect(std::ssize(places) == 3 * count &&
         std::ranges::all_of(places, [&](double place) { return place >= 1 && place <= static_cast<double>(count); }));
  const auto place_of = [&](Index element, int axis) { return static_cast<Index>(places[3 * element + 2 - axis]) - 1; };
  for (Index element = 0; element < count; ++element) {
    for (int axis = 0; axis < 3; ++axis) state.grid[axis] = std::max(state.grid[axis], place_of(element, axis) + 1);
  }
  expect(state.grid[0] * state.grid[1] <= count && volume(state.grid) == count);
  state.elements.assign(count, -1);
  for (Index element = 0; element < count; ++element) {
    state.elements[(place_of(element, 0) * state.grid[1] + place_of(element, 1)) * state.grid[2] +
                   place_of(element, 2)] = element;
  }
  expect(std::ranges::min(state.elements) == 0 && is_aligned(read_triples(*mesh, "NodeCoords", 216 * count), count));
}

}  // namespace

FlexiState read_flexi_state(const std::string& file) {
  const auto lock = hdf5::lock();
  const Handle root = hdf5::open_file(file);
  FlexiState state{.solution = {.file = file, .path = "/DG_Solution", .stamp = stamp_of(file)}};
  describe_data_set(*Handle(H5Dopen2(*root, "DG_Solution", H5P_DEFAULT)), state.solution);
  const std::vector<Index>& shape = state.solution.shape;
  require(shape.size() == 5 && std::ranges::min(shape) > 0 && shape[2] == shape[3] &&
              (shape[1] == shape[2] || shape[1] == 1),
          "/DG_Solution has the shape {}, not (element, k, j, i, variable)", format_shape(shape));
  require(shape[0] <= most_elements && shape[2] <= most_nodes,
          "it has more than {} elements or {} nodes along an edge, which are the limits", most_elements, most_nodes);

  const std::vector<std::string> names = hdf5::texts_attribute(*root, "VarNames");
  for (Index i = 0; i < std::min(std::ssize(names), shape[4]); ++i)
    state.variables[names[i]] = {.index = i, .over_density = false};
  // A plane's state may keep the place of the third momentum.
  const Index velocities = shape[1] > 1 || shape[2] == 1 ? 3 : 2;
  for (Index i = 0; i < velocities && i + 2 < shape[4]; ++i)
    state.variables[std::string(1, "uvw"[i])] = {.index = i + 1, .over_density = true};

  state.nodes = nodes_of(hdf5::text_attribute(*root, "NodeType").value_or(""), shape[2]);
  state.mesh = find_mesh(file, hdf5::text_attribute(*root, "MeshFile").value_or(""));
  place_elements(state);
  return state;
}

void add_flexi_fields(Listing& listing) {
  for (Array& array : listing.arrays) array.ancillary = true;
  try {
    const FlexiState state = read_flexi_state(listing.file);
    const Extent cells = each_axis([&](int axis) { return state.grid[axis] * state.solution.shape[axis + 1]; });
    const Index flat = cells[0] == 1 ? 1 : 0;
    for (const auto& [name, variable] : state.variables) {
      listing.arrays.push_back({.path = "/" + name,
                                .shape = {cells.begin() + flat, cells.end()},
                                .axes = std::string("zyx").substr(flat),
                                .ancillary = !variable.over_density,
                                .storage = Storage::flexi,
                                .type = {.kind = NumberType::Kind::floating, .bytes = 8},
                                .sources = {state.mesh}});
    }
  } catch (const InputError& cause) {
    for (const char* path : {"/u", "/v", "/w"}) {
      listing.arrays.push_back({.path = path,
                                .shape = {1, 1, 1},
                                .defect = fmt::format("it comes from a FLEXI state, but {}", cause.what()),
                                .axes = "zyx"});
    }
  }
}

}  // namespace whorl::io::detail
