#include <whorl/kernels/conv/cpu_tiling.h>

#include <algorithm>

namespace whorl::kernels::conv {
namespace {

constexpr Index max_columns = 96;
constexpr Index patch_budget = 48 * Index{1024};  // floats: well inside an L2 cache

}  // namespace

Tiling::Tiling(const Gather& gather, Index max_cells) : gather_(gather) {
  cut(max_cells);
  while (patch_size() > patch_budget && max_cells > 16) cut(max_cells /= 2);
  for (Index z = 0; z < gather.taps[0]; ++z) {
    for (Index y = 0; y < gather.taps[1]; ++y) window_rows_.push_back((z * patch_[1] + y) * patch_[2] * gather.input.c);
  }
}

void Tiling::cut(Index max_cells) {
  const auto [depth, height, width] = gather_.outputs;
  across_ = divide_up(width, std::min(max_cells, max_columns));
  columns_ = divide_up(width, across_);
  down_ = divide_up(height, max_cells / columns_);
  rows_ = divide_up(height, down_);
  patch_ = {gather_.taps[0], (rows_ - 1) * gather_.stride[1] + gather_.taps[1],
            (columns_ - 1) * gather_.stride[2] + gather_.taps[2]};
}

Tile Tiling::operator[](Index index) const {
  const auto [depth, height, width] = gather_.outputs;
  const Index plane = index / (down_ * across_);
  const Index y = index / across_ % down_ * rows_;
  const Index x = index % across_ * columns_;
  return {.sample = plane / depth,
          .first = {plane % depth, y, x},
          .rows = std::min(rows_, height - y),
          .columns = std::min(columns_, width - x)};
}

void Tiling::fill_patch(const Tile& tile, const float* input, float* patch) const {
  const Shape& shape = gather_.input;
  Extent corner{};
  for (int axis = 0; axis < 3; ++axis) corner[axis] = gather_.origin[axis] + tile.first[axis] * gather_.stride[axis];
  const Index inside_from = std::clamp<Index>(-corner[2], 0, patch_[2]);
  const Index inside_to = std::clamp<Index>(shape.w - corner[2], inside_from, patch_[2]);

  for (Index z = corner[0]; z < corner[0] + patch_[0]; ++z) {
    for (Index y = corner[1]; y < corner[1] + patch_[1]; ++y) {
      float* const row_end = patch + patch_[2] * shape.c;
      if (z >= 0 && z < shape.d && y >= 0 && y < shape.h && inside_from < inside_to) {
        patch = std::fill_n(patch, inside_from * shape.c, 0.F);
        patch = std::copy_n(input + shape.offset(tile.sample, z, y, corner[2] + inside_from),
                            (inside_to - inside_from) * shape.c, patch);
      }
      std::fill(patch, row_end, 0.F);
      patch = row_end;
    }
  }
}

}  // namespace whorl::kernels::conv
