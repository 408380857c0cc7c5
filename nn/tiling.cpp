#include <whorl/nn/tiling.h>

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

io::Box Tiling::own(Index tile) const {
  const Extent grid = grid_of(*this);
  const Extent place{tile / (grid[1] * grid[2]), tile / grid[2] % grid[1], tile % grid[2]};
  return clipped(each_axis([&](int axis) { return place[axis] * size[axis]; }), size, 0, latent());
}

io::Box Tiling::seen(Index tile) const { return clipped(own(tile).origin, own(tile).size, margin, latent()); }

io::Box Tiling::largest() const { return clipped({}, size, 2 * margin, latent()); }

io::Box Tiling::in_field(const io::Box& latent) const {
  const auto scaled = [&](const Extent& cells) {
    return each_axis([&](int axis) { return cells[axis] * stride[axis]; });
  };
  return clipped(scaled(latent.origin), scaled(latent.size), 0, field);
}

bool Tiling::halve(Index shortest) {
  const Extent lengths =
      each_axis([&](int axis) { return size[axis] >= std::max<Index>(shortest, 2) ? size[axis] * stride[axis] : 0; });
  const int axis = split_axis(lengths);
  if (lengths[axis] > 0) size[axis] = divide_up(size[axis], 2);
  return lengths[axis] > 0;
}

}  // namespace whorl::nn
