#include <whorl/core/check.h>
#include <whorl/io/layouts/conventions/flexi_mesh.h>
#include <whorl/io/layouts/hdf5/access.h>

#include <algorithm>
#include <cmath>

namespace whorl::io::detail {
namespace {

/// A table with a column each for x, y and z. It is empty if the mesh has none.
class Triples {
 public:
  Triples(hid_t mesh, const char* name, Index most_rows) {
    if (H5Lexists(mesh, name, H5P_DEFAULT) == 0) return;
    const hdf5::Handle data_set(H5Dopen2(mesh, name, H5P_DEFAULT));
    const std::vector<Index> shape = hdf5::shape_of(*hdf5::Handle(H5Dget_space(*data_set)));
    const bool fits = shape.size() == 2 && shape[1] == 3 && shape[0] >= 0 && shape[0] <= most_rows;
    if (fits) values_.resize(3 * shape[0]);
    require(fits && H5Dread(*data_set, H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, H5P_DEFAULT, values_.data()) >= 0 &&
                std::ranges::all_of(values_, [](double value) { return std::isfinite(value); }),
            "the {} of its mesh {} is damaged, or is that of another mesh", name, hdf5::file_holding(mesh));
  }

  Index rows() const { return std::ssize(values_) / 3; }
  /// `axis` counts z, y and x.
  double at(Index row, int axis) const { return values_[3 * row + 2 - axis]; }

 private:
  std::vector<double> values_;
};

/// Places the elements by their nodes, or by Elem_IJK in a mesh that has no nodes.
class MeshReader {
 public:
  MeshReader(const std::string& file, Index count)
      : file_(file), count_(count), root_(hdf5::open_file(file)), nodes_(*root_, "NodeCoords", 4096 * count) {
    edge_ = std::llround(std::cbrt(nodes_.rows() / count));
    expect(nodes_.rows() == 0 || (edge_ >= 2 && edge_ * edge_ * edge_ * count == nodes_.rows()));
  }

  FlexiMesh read() const {
    FlexiMesh mesh;
    std::array<std::vector<Index>, 3> places;
    for (int axis = 0; axis < 3; ++axis) {
      places[axis] = edge_ > 0 ? places_by_nodes(axis) : places_by_index(axis);
      mesh.grid[axis] = std::ranges::max(places[axis]) + 1;
    }
    expect(mesh.grid[0] * mesh.grid[1] <= count_ && volume(mesh.grid) == count_);
    mesh.elements.assign(count_, -1);
    for (Index element = 0; element < count_; ++element)
      mesh.elements[(places[0][element] * mesh.grid[1] + places[1][element]) * mesh.grid[2] + places[2][element]] =
          element;
    expect(std::ranges::min(mesh.elements) == 0);
    for (int axis = 0; axis < 3 && edge_ > 0; ++axis)
      mesh.nodes[axis] = nodes_along(axis, places[axis], mesh.grid[axis]);
    return mesh;
  }

 private:
  void expect(bool is_cartesian) const {
    require(is_cartesian,
            "its mesh {} is not one Cartesian block of its {} elements, with their own axes along x, y and z", file_,
            count_);
  }

  Index each() const { return edge_ * edge_ * edge_; }
  double start_of(Index element, int axis) const { return nodes_.at(element * each(), axis); }
  double width_of(Index element, int axis) const {
    return nodes_.at((element + 1) * each() - 1, axis) - start_of(element, axis);
  }

  std::vector<Index> places_by_index(int axis) const {
    const Triples table(*root_, "Elem_IJK", count_);
    expect(table.rows() == count_);
    std::vector<Index> places;
    for (Index element = 0; element < count_; ++element) {
      expect(table.at(element, axis) >= 1 && table.at(element, axis) <= static_cast<double>(count_));
      places.push_back(static_cast<Index>(table.at(element, axis)) - 1);
    }
    return places;
  }

  std::vector<Index> places_by_nodes(int axis) const {
    std::vector<std::pair<double, Index>> starts;
    for (Index element = 0; element < count_; ++element) {
      expect(width_of(element, axis) > 0);
      starts.emplace_back(start_of(element, axis), element);
    }
    std::ranges::sort(starts);
    std::vector<Index> places(count_);
    for (Index i = 1; i < count_; ++i) {
      const auto& [start, before] = starts[i - 1];
      places[starts[i].second] = places[before] + (starts[i].first - start > width_of(before, axis) / 2 ? 1 : 0);
    }
    return places;
  }

  /// In a Cartesian block, a node's position along an axis follows from its place along that axis alone.
  std::vector<double> nodes_along(int axis, const std::vector<Index>& places, Index length) const {
    const Index step = std::array{edge_ * edge_, edge_, Index{1}}[axis];
    std::vector<double> line(length * edge_, NAN);
    for (Index node = 0; node < nodes_.rows(); ++node) {
      const Index element = node / each();
      double& position = line[places[element] * edge_ + node / step % edge_];
      if (std::isnan(position)) position = nodes_.at(node, axis);
      expect(std::abs(position - nodes_.at(node, axis)) <= 1e-4 * width_of(element, axis));
    }
    return line;
  }

  std::string file_;
  Index count_;
  hdf5::Handle root_;
  Triples nodes_;
  Index edge_ = 0;  // the number of nodes along an element's edge
};

}  // namespace

FlexiMesh FlexiMesh::read(const std::string& file, Index count) {
  const hdf5::Reading reading(file);
  return MeshReader(file, count).read();
}

std::vector<double> FlexiMesh::centres(int axis, Index cells) const {
  const Index edge = std::ssize(nodes[axis]) / grid[axis];
  std::vector<double> even(edge);
  for (Index i = 0; i < edge; ++i) even[i] = 2 * static_cast<double>(i) / static_cast<double>(edge - 1) - 1;
  const std::vector<double> matrix = interpolation_to_centres(even, cells);
  std::vector<double> line(grid[axis] * cells);
  for (Index i = 0; i < std::ssize(line); ++i) {
    for (Index node = 0; node < edge; ++node)
      line[i] += matrix[i % cells * edge + node] * nodes[axis][i / cells * edge + node];
  }
  return line;
}

// Lagrange's polynomials.
std::vector<double> interpolation_to_centres(const std::vector<double>& nodes, Index cells) {
  const Index count = std::ssize(nodes);
  std::vector<double> matrix(cells * count, 1);
  for (Index cell = 0; cell < cells; ++cell) {
    const double centre = static_cast<double>(2 * cell + 1) / static_cast<double>(cells) - 1;
    for (Index node = 0; node < count; ++node) {
      for (Index other = 0; other < count; ++other) {
        if (other != node) matrix[cell * count + node] *= (centre - nodes[other]) / (nodes[node] - nodes[other]);
      }
    }
  }
  return matrix;
}

}  // namespace whorl::io::detail
