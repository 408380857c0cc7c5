#include <whorl/nn/infer/tiling.h>

namespace whorl::nn {
namespace {

Extent grid_of(const Tiling& tiling) {
  return each_axis([&](int axis) { return divide_up(tiling.latent()[axis], tiling.size[axis]); });
}

io::Box clipped(const Extent& first, const Extent& count, Index margin, const Extent& whole) {
  const Extent origin = each_axis([&](int axis) { return std::max<Index>(first[axis] - margin, 0); });
  return {.origin = origin, .size = each_axis([&](int axis) {
                              return std::min(first[axis] + count[axis] + margin, whole[axis]) - origin[axis];
                            })};
}

}  // namespace

Index Tiling::count() const { return volume(grid_of(*this)); }

io::Box Tiling::interior(Index tile) const {
  const Extent grid = grid_of(*this);
  const Extent place{tile / (grid[1] * grid[2]), tile / grid[2] % grid[1], tile % grid[2]};
  return clipped(each_axis([&](int axis) { return place[axis] * size[axis]; }), size, 0, latent());
}

io::Box Tiling::with_margin(Index tile) const {
  const io::Box inner = interior(tile);
  io::Box box = clipped(inner.origin, inner.size, margin, latent());
  for (int axis = 0; axis < 3; ++axis) {
    if (!wraps(axis)) continue;
    box.origin[axis] = inner.origin[axis] - margin;
    box.size[axis] = inner.size[axis] + 2 * margin;
  }
  return box;
}

io::Box Tiling::largest() const {
  const Extent within = clipped({}, size, 2 * margin, latent()).size;
  return {.size = each_axis([&](int axis) { return wraps(axis) ? size[axis] + 2 * margin : within[axis]; })};
}

io::Box Tiling::in_field(const io::Box& latent) const {
  const auto scaled = [&](const Extent& cells) {
    return each_axis([&](int axis) { return cells[axis] * stride[axis]; });
  };
  io::Box box{scaled(latent.origin), scaled(latent.size)};
  for (int axis = 0; axis < 3; ++axis) {
    const bool ends_at_the_edge = latent.origin[axis] + latent.size[axis] == this->latent()[axis];
    if (ends_at_the_edge) box.size[axis] = field[axis] - box.origin[axis];
  }
  return box;
}

io::detail::CellIndices Tiling::picks_in_field(const io::Box& latent) const {
  io::detail::CellIndices picks = io::detail::wrapped_indices(
      in_field(latent), each_axis([&](int axis) { return round_up(field[axis], stride[axis]); }));
  for (int axis = 0; axis < 3; ++axis) {
    for (Index& cell : picks[axis]) cell = std::min(cell, field[axis] - 1);
  }
  return picks;
}

void Tiling::resize(const Extent& cells) {
  size = each_axis([&](int axis) { return divide_up(std::min(cells[axis], field[axis]), stride[axis]); });
}

bool Tiling::halve(Index shortest) {
  const Extent lengths =
      each_axis([&](int axis) { return size[axis] >= std::max<Index>(shortest, 2) ? size[axis] * stride[axis] : 0; });
  const int axis = split_axis(lengths);
  if (lengths[axis] > 0) size[axis] = divide_up(size[axis], 2);
  return lengths[axis] > 0;
}

}  // namespace whorl::nn
