#include <whorl/codec/grid/grid.h>
#include <whorl/codec/grid/rows.h>

#include <algorithm>
#include <numeric>

namespace whorl::codec {

// The margin after one row or plane is also the margin before the next.
Layout::Layout(const GridIndex& size, const GridAxes& padded) {
  Index stride = 1;
  for (int axis = grid_axes; axis-- > 0;) {
    const Index own_margin = axis == row_axis || padded[axis] ? margin : 0;
    strides[axis] = stride;
    first += own_margin * stride;
    stride *= size[axis] + own_margin;
  }
  length = first + stride;
}

Grid::Grid(const GridIndex& size, const Layout& layout)
    : size_(size), layout_(layout), values_(layout.length + widest_vector) {}

float Grid::mean() const {
  double sum = 0;
  for_each_row(size_, [&](const GridIndex& row) { sum = std::accumulate(at(row), at(row) + width(), sum); });
  return static_cast<float>(sum / static_cast<double>(cells_of(size_)));
}

Grid& Grid::fill(float value) {
  for_each_row(size_, [&](const GridIndex& row) { std::fill_n(at(row), width(), value); });
  return *this;
}

Grid& Grid::add(const Grid& other, float factor) {
  add_terms(std::array{Term{other.values_.data(), factor}}, 0, values_.data(), layout_.length);
  return *this;
}

Grid take_half(const Grid& whole, int axis, Parity parity, const Layout& layout) {
  Grid half(size_of_half(whole.size(), axis, parity), layout);
  const Index width = half.width();
  for_each_row(half.size(), [&](const GridIndex& row) {
    const float* const from = whole.at(with_entry(row, axis, 2 * row[axis] + static_cast<Index>(parity)));
    float* const to = half.at(row);
    if (axis == row_axis) {
      for (Index x = 0; x < width; ++x) to[x] = from[2 * x];
    } else {
      std::copy_n(from, width, to);
    }
  });
  return half;
}

Grid interleave(const Grid& even, const Grid& odd, int axis, const Layout& layout) {
  Grid whole(with_entry(even.size(), axis, even.size()[axis] + odd.size()[axis]), layout);
  const Index width = even.width();
  for_each_row(whole.size(), [&](const GridIndex& row) {
    float* const to = whole.at(row);
    if (axis != row_axis) {
      std::copy_n((row[axis] % 2 == 0 ? even : odd).at(with_entry(row, axis, row[axis] / 2)), width, to);
      return;
    }
    const float* const evens = even.at(row);
    const float* const odds = odd.at(row);
    // If there is one odd cell less, a zero goes from margin to margin.
    for (Index x = 0; x < width; ++x) {
      to[2 * x] = evens[x];
      to[2 * x + 1] = odds[x];
    }
  });
  return whole;
}

Grid repeat_cells(const Grid& grid, int axis, const GridIndex& size, const Layout& layout) {
  Grid repeated(size, layout);
  const Index width = repeated.width();
  for_each_row(size, [&](const GridIndex& row) {
    const float* const from = grid.at(with_entry(row, axis, row[axis] / 2));
    float* const to = repeated.at(row);
    if (axis == row_axis) {
      for (Index x = 0; x < width / 2; ++x) to[2 * x] = to[2 * x + 1] = from[x];
      to[width - 1] = from[(width - 1) / 2];
    } else {
      std::copy_n(from, width, to);
    }
  });
  return repeated;
}

}  // namespace whorl::codec
