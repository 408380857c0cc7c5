#include <whorl/codec/grid/filter.h>
#include <whorl/codec/grid/rows.h>

#include <algorithm>

namespace whorl::codec {
namespace {

/// A stencil's terms, for the cell at offset 0.
class Terms {
 public:
  Terms(const Grid& source, int axis, const Stencil& stencil, float factor) {
    const Index stride = source.layout().strides[axis];
    for (Index k = 0; k < std::ssize(stencil.weights); ++k) {
      if (stencil.weights[k] != 0)
        terms_[count_++] = {source.at({}) + (stencil.first + k) * stride, factor * stencil.weights[k]};
    }
  }

  std::span<const Term> all() const { return std::span(terms_).first(count_); }

 private:
  std::array<Term, 4> terms_{};
  std::size_t count_ = 0;
};

void add_along_rows(const Grid& source, Filter filter, float factor, Grid& target) {
  constexpr int axis = row_axis;
  const Index width = target.width();
  const Stencil middle = filter(width / 2, source.width());
  Index first = width / 2;
  Index end = first;
  while (first > 0 && filter(first - 1, source.width()) == middle) --first;
  while (end < width && filter(end, source.width()) == middle) ++end;
  std::vector<std::pair<Index, Terms>> ends;
  for (Index x = 0; x < width; ++x) {
    if (x < first || x >= end) ends.emplace_back(x, Terms(source, axis, filter(x, source.width()), factor));
  }
  const Terms usual(source, axis, middle, factor);
  for_each_row(target.size(), [&](const GridIndex& row) {
    const Index offset = target.layout().distance(row);
    float* const sums = target.at(row);
    for (const auto& [x, terms] : ends) {
      for (const Term& term : terms.all()) sums[x] += term.weight * term.values[offset + x];
    }
    add_terms(usual.all(), offset + first, sums + first, end - first);
  });
}

}  // namespace

void add_filtered(const Grid& source, int axis, Filter filter, float factor, Grid& target) {
  if (cells_of(target.size()) == 0) return;
  if (axis == row_axis) {
    add_along_rows(source, filter, factor, target);
    return;
  }
  // Beyond its cells the source is zero too, so all that lies within the faster axes is one run.
  const Layout& layout = target.layout();
  std::vector<Terms> terms;
  terms.reserve(target.size()[axis]);
  for (Index i = 0; i < target.size()[axis]; ++i)
    terms.emplace_back(source, axis, filter(i, source.size()[axis]), factor);
  const GridIndex runs = each_grid_axis([&](int other) { return other <= axis ? target.size()[other] : 1; });
  const Index length =
      1 + layout.distance(each_grid_axis([&](int other) { return other > axis ? target.size()[other] - 1 : 0; }));
  for_each_row(runs, [&](const GridIndex& run) {
    add_terms(terms[run[axis]].all(), layout.distance(run), target.at(run), length);
  });
}

Grid blur(const Grid& grid, const GridAxes& axes) {
  const float weight = 1 / static_cast<float>(2 + 2 * std::ranges::count(axes, true));
  std::vector<Term> terms{{grid.at({}), 2 * weight}};
  for (int axis = 0; axis < grid_axes; ++axis) {
    for (const Index side : {-1, 1}) {
      if (axes[axis]) terms.push_back({grid.at(with_entry({}, axis, side)), weight});
    }
  }
  Grid result(grid.size(), grid.layout());
  for_each_row(with_entry(grid.size(), 2, 1), [&](const GridIndex& plane) {
    add_terms(terms, grid.layout().distance(plane), result.at(plane), grid.size()[2] * grid.layout().strides[2]);
  });
  return result;
}

}  // namespace whorl::codec
