#include <whorl/io/select/gather.h>

#include <algorithm>

namespace whorl::io::detail {
namespace {

/// Neighbouring cells of the sample, and where in the result each goes.
struct Stretch {
  struct Move {
    Index from;  ///< Counted from the stretch's first cell.
    Index to;
  };

  Range cells;
  std::vector<Move> moves;
};

std::vector<Stretch> stretches_of(const Indices& indices) {
  std::vector<std::pair<Index, Index>> sorted(indices.size());
  for (Index to = 0; to < std::ssize(indices); ++to) sorted[to] = {indices[to], to};
  std::ranges::sort(sorted);
  std::vector<Stretch> stretches;
  for (const auto& [cell, to] : sorted) {
    if (stretches.empty() || cell > stretches.back().cells.end()) stretches.push_back({.cells = {.first = cell}});
    Stretch& stretch = stretches.back();
    stretch.cells.count = cell + 1 - stretch.cells.first;
    stretch.moves.push_back({.from = cell - stretch.cells.first, .to = to});
  }
  return stretches;
}

/// Channels-first values are treated as several samples of one channel.
void move_cells(const std::array<const Stretch*, 3>& along, const float* from, const Shape& source, float* to,
                const Shape& target) {
  for (Index n = 0; n < source.n; ++n) {
    for (const Stretch::Move& z : along[0]->moves) {
      for (const Stretch::Move& y : along[1]->moves) {
        const float* row = from + source.offset(n, z.from, y.from, 0);
        float* out = to + target.offset(n, z.to, y.to, 0);
        for (const Stretch::Move& x : along[2]->moves) {
          for (Index c = 0; c < source.c; ++c) out[x.to * source.c + c] = row[x.from * source.c + c];
        }
      }
    }
  }
}

}  // namespace

CellIndices wrapped_indices(const Box& box, const Extent& extent, const AxisSet& mirrored) {
  return each_axis([&](int axis) {
    Indices indices(box.size[axis]);
    for (Index i = 0; i < box.size[axis]; ++i) {
      const Index cell = box.origin[axis] + (mirrored[axis] ? box.size[axis] - 1 - i : i);
      indices[i] = (cell % extent[axis] + extent[axis]) % extent[axis];
    }
    return indices;
  });
}

void gather_cells(const Dataset& data, Index sample, const CellIndices& indices, const Normalization& normalization,
                  float* values, Order order) {
  const Extent size = each_axis([&](int axis) { return std::ssize(indices[axis]); });
  const auto is_plain = [](const Indices& cells) {
    return std::ranges::adjacent_find(cells, [](Index a, Index b) { return b != a + 1; }) == cells.end();
  };
  if (std::ranges::all_of(indices, is_plain)) {
    data.read(sample, {each_axis([&](int axis) { return indices[axis].front(); }), size}, normalization, values, order);
    return;
  }

  const Index channels = std::ssize(data.channels());
  const auto shape_of = [&](const Extent& cells) {
    return order == Order::channels_last ? Shape::of(1, cells, channels) : Shape::of(channels, cells, 1);
  };
  const auto stretches = each_axis([&](int axis) { return stretches_of(indices[axis]); });
  std::vector<float> read;
  for (const Stretch& z : stretches[0]) {
    for (const Stretch& y : stretches[1]) {
      for (const Stretch& x : stretches[2]) {
        const Box box{{z.cells.first, y.cells.first, x.cells.first}, {z.cells.count, y.cells.count, x.cells.count}};
        read.resize(volume(box.size) * channels);
        data.read(sample, box, normalization, read.data(), order);
        move_cells({&z, &y, &x}, read.data(), shape_of(box.size), values, shape_of(size));
      }
    }
  }
}

}  // namespace whorl::io::detail
