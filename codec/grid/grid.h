// One channel of some successive samples: an array of floats with the axes time, depth, height and width.
#pragma once

#include <whorl/core/shape.h>

#include <vector>

namespace whorl::codec {

inline constexpr int grid_axes = 4;
inline constexpr int time_axis = 0;
inline constexpr int row_axis = 3;

/// One number for each axis of a grid, slowest first.
using GridIndex = std::array<Index, grid_axes>;
using GridAxes = std::array<bool, grid_axes>;

constexpr Index cells_of(const GridIndex& size) { return size[0] * size[1] * size[2] * size[3]; }

template <class Value>
constexpr auto each_grid_axis(const Value& value) {
  return std::array{value(0), value(1), value(2), value(3)};
}

constexpr GridIndex with_entry(GridIndex index, int axis, Index entry) {
  index[axis] = entry;
  return index;
}

/// Calls `visit` with the index of each row's first cell, in the order of the rows.
template <class Visit>
void for_each_row(const GridIndex& size, const Visit& visit) {
  for (Index t = 0; t < size[0]; ++t) {
    for (Index z = 0; z < size[1]; ++z) {
      for (Index y = 0; y < size[2]; ++y) visit(GridIndex{t, z, y, 0});
    }
  }
}

/// Where the cells of a grid lie in memory. A margin surrounds them, so a neighbour is always the same distance away.
struct Layout {
  static constexpr Index margin = 2;

  Layout() = default;
  /// The margin is only along the `padded` axes, and along the rows.
  explicit Layout(const GridIndex& size, const GridAxes& padded = {});

  Index distance(const GridIndex& step) const {
    return step[0] * strides[0] + step[1] * strides[1] + step[2] * strides[2] + step[3];
  }

  GridIndex strides{};
  Index first = 0;   ///< The place of the first cell.
  Index length = 0;  ///< Of all cells and their margin.
};

/// A new grid is all zeros. Its margin stays zero.
class Grid {
 public:
  Grid() = default;
  /// The size may be less than the layout was made for.
  Grid(const GridIndex& size, const Layout& layout);
  explicit Grid(const GridIndex& size) : Grid(size, Layout(size)) {}

  bool empty() const { return values_.empty(); }
  const GridIndex& size() const { return size_; }
  Index width() const { return size_[row_axis]; }
  const Layout& layout() const { return layout_; }

  float* at(const GridIndex& cell) { return values_.data() + layout_.first + layout_.distance(cell); }
  const float* at(const GridIndex& cell) const { return values_.data() + layout_.first + layout_.distance(cell); }

  /// Replaces each value v by `change(v)`, which must keep a 0.
  template <class Change>
  Grid& transform(const Change& change) {
    for (float& value : values_) value = change(value);
    return *this;
  }

  /// Returns the mean of the cells, which are added up in order.
  float mean() const;
  /// Sets every cell.
  Grid& fill(float value);

  /// Adds a multiple of a grid that has the same size and layout.
  Grid& add(const Grid& other, float factor);

 private:
  GridIndex size_{};
  Layout layout_;
  std::vector<float> values_;
};

/// The cells whose index along an axis is even, or odd.
enum class Parity : std::uint8_t { even, odd };

constexpr GridIndex size_of_half(const GridIndex& size, int axis, Parity parity) {
  return with_entry(size, axis, (size[axis] + (parity == Parity::even ? 1 : 0)) / 2);
}

Grid take_half(const Grid& whole, int axis, Parity parity, const Layout& layout);

/// Returns the grid whose halves these are.
Grid interleave(const Grid& even, const Grid& odd, int axis, const Layout& layout);

/// Returns the grid with each cell twice along an axis, and cut to `size`.
Grid repeat_cells(const Grid& grid, int axis, const GridIndex& size, const Layout& layout);

}  // namespace whorl::codec
