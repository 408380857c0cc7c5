#include <whorl/core/shard.h>
#include <whorl/nn/infer/tiling.h>

#include <algorithm>

namespace whorl::nn {

io::Box Tiling::interior(Index tile) const {
  const Extent grid = counts();
  const Extent place{tile / (grid[1] * grid[2]), tile / grid[2] % grid[1], tile % grid[2]};
  return intersection({.origin = each_axis([&](int axis) { return place[axis] * size[axis]; }), .size = size},
                      {.size = latent()});
}

io::Box Tiling::in_field(const io::Box& latent) const {
  const auto scaled = [&](const Extent& cells) {
    return each_axis([&](int axis) { return cells[axis] * stride[axis]; });
  };
  return intersection({.origin = scaled(latent.origin), .size = scaled(latent.size)}, {.size = field});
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

bool Tiling::shrink(const io::AxisSet& axes, const Extent& shortest) {
  const Extent lengths = each_axis([&](int axis) {
    return axes[axis] && size[axis] >= std::max<Index>(shortest[axis], 2) ? size[axis] * stride[axis] : 0;
  });
  const int axis = split_axis(lengths);
  if (lengths[axis] == 0) return false;
  const Index tiles = counts()[axis];
  size[axis] = std::min(size[axis] - 1, divide_up(latent()[axis], tiles + 1 + tiles / 4));
  return true;
}

io::Box intersection(const io::Box& a, const io::Box& b) {
  const Extent origin = each_axis([&](int axis) { return std::max(a.origin[axis], b.origin[axis]); });
  return {.origin = origin, .size = each_axis([&](int axis) {
                              return std::min(a.origin[axis] + a.size[axis], b.origin[axis] + b.size[axis]) -
                                     origin[axis];
                            })};
}

}  // namespace whorl::nn
