// The CPU works on one tile of output cells at a time. It first copies the input that the tile reads, with
// its zero padding, into a patch that stays in cache. The register block then meets no edges.
#pragma once

#include <whorl/core/view.h>

#include <vector>

namespace whorl::kernels::conv {

/// Output cell `o` reads the input cells from `origin + o * stride` on, `taps` of them.
struct Gather {
  Shape input;
  Extent taps;
  Extent stride;
  Extent origin;
  Extent outputs;

  /// The values in one window, ordered by tap and then by channel.
  Index window_size() const { return volume(taps) * input.c; }
};

/// A rectangle of output cells in one plane.
struct Tile {
  Index sample;
  Extent first;
  Index rows;
  Index columns;
};

class Tiling {
 public:
  Tiling(const Gather& gather, Index max_cells);

  const Gather& gather() const { return gather_; }
  Index count() const { return gather_.input.n * gather_.outputs[0] * down_ * across_; }
  Tile operator[](Index index) const;
  Index max_cells() const { return rows_ * columns_; }

  Index patch_size() const { return round_up(volume(patch_) * gather_.input.c, 16); }
  void fill_patch(const Tile& tile, const float* input, float* patch) const;

  /// Where the window of a tile's cell starts in the patch.
  Index window_start(Index row, Index column) const {
    return (row * gather_.stride[1] * patch_[2] + column * gather_.stride[2]) * gather_.input.c;
  }

  /// Channels-last makes each row of a window one contiguous run. These are their starts and their length.
  const std::vector<Index>& window_rows() const { return window_rows_; }
  Index window_row_length() const { return gather_.taps[2] * gather_.input.c; }

 private:
  void cut(Index max_cells);

  Gather gather_;
  Index rows_ = 0;
  Index columns_ = 0;
  Index down_ = 0;
  Index across_ = 0;
  Extent patch_{};
  std::vector<Index> window_rows_;
};

}  // namespace whorl::kernels::conv
