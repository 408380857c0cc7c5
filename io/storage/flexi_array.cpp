// A FLEXI state holds a polynomial in each element, as its values at N + 1 nodes along each edge. This is one of its
// variables at as many uniform cell centres, with the elements in their places. A finite-volume element holds
// the means of just those cells.
#include <whorl/core/check.h>
#include <whorl/io/layouts/conventions/flexi.h>
#include <whorl/io/storage/array_reader.h>
#include <whorl/io/support/workers.h>

#include <cmath>

namespace whorl::io::detail {
namespace {

/// The positions of the cells along one axis.
class FlexiCoordinate final : public OpenArray {
 public:
  FlexiCoordinate(const FlexiState& state, int axis)
      : line_(state.mesh.centres(axis, state.solution.shape[axis + 1])) {}

  void read(const Hyperslab& slab, const Values& values) const override {
    convert(double_type, reinterpret_cast<const std::byte*>(line_.data()),
            {.from = slab[0].first, .to = 0, .count = slab[0].count, .from_step = slab[0].step, .to_step = 1}, values);
  }

 private:
  std::vector<double> line_;
};

class FlexiArray final : public OpenArray {
 public:
  FlexiArray(FlexiState state, const Array& array, ArrayReader& reader)
      : state_(std::move(state)),
        variable_(state_.variables.at(array.name())),
        matrix_(interpolation_to_centres(state_.nodes, std::ssize(state_.nodes))),
        element_(state_.solution.shape.begin() + 1, state_.solution.shape.end() - 1),
        rank_(array.shape.size()),
        reader_(reader) {}

  void read(const Hyperslab& slab, const Values& values) const override {
    Hyperslab in_space = slab;
    if (rank_ == 2) in_space.insert(in_space.begin(), {.count = 1});
    const std::vector<Indices> corners = chunks_under(in_space, element_);
    parallel_for(std::ssize(corners), [&](Index i) {
      Index position = 0;
      for (int axis = 0; axis < 3; ++axis)
        position = position * state_.mesh.grid[axis] + corners[i][axis] / element_[axis];
      std::vector<double> cells = at_centres(state_.mesh.elements[position], variable_.index);
      if (variable_.density) {
        const std::vector<double> density = at_centres(state_.mesh.elements[position], *variable_.density);
        for (std::size_t cell = 0; cell < cells.size(); ++cell) cells[cell] /= density[cell];
      }
      place(double_type, reinterpret_cast<const std::byte*>(cells.data()), element_,
            part_in_chunk(in_space, corners[i], element_), in_space, values);
    });
  }

 private:
  std::vector<double> at_centres(Index element, Index variable) const {
    Hyperslab nodes = whole(state_.solution.shape);
    nodes.front() = {.first = element, .count = 1};
    nodes.back() = {.first = variable, .count = 1};
    std::vector<double> values(product(element_));
    reader_.read_stored(state_.solution, nodes, values.data());
    if (state_.has_sub_cells[element]) return values;

    const Indices strides = strides_of(element_);
    for (int axis = 0; axis < 3; ++axis) {
      const Index count = element_[axis];
      if (count == 1) continue;
      std::vector<double> moved(values.size());
      for (Index i = 0; i < std::ssize(values); ++i) {
        const Index cell = i / strides[axis] % count;
        for (Index node = 0; node < count; ++node)
          moved[i] += matrix_[cell * count + node] * values[i + (node - cell) * strides[axis]];
      }
      values = std::move(moved);
    }
    return values;
  }

  FlexiState state_;
  FlexiState::Variable variable_;
  std::vector<double> matrix_;
  Indices element_;
  std::size_t rank_;
  ArrayReader& reader_;
};

}  // namespace

std::unique_ptr<OpenArray> open_flexi(const Array& array, ArrayReader& reader) {
  FlexiState state = read_flexi_state(array.file);
  if (array.shape.size() == 1) return std::make_unique<FlexiCoordinate>(state, 'z' - array.letter);
  return std::make_unique<FlexiArray>(std::move(state), array, reader);
}

}  // namespace whorl::io::detail
