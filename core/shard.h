#pragma once

#include <whorl/core/shape.h>

#include <algorithm>

namespace whorl {

/// The indices from `first` up to, but not including, `first + count`.
struct Range {
  Index first = 0;
  Index count = 0;

  constexpr Index end() const { return first + count; }
  bool operator==(const Range&) const = default;
};

/// One of `count` workers that share a job.
struct Shard {
  int index = 0;
  int count = 1;

  /// This worker's run of `total` items. Runs differ by at most one item, the longer ones first, and may be empty.
  constexpr Range part_of(Index total) const {
    const Index each = total / count;
    const Index left_over = total % count;
    return {.first = index * each + std::min<Index>(index, left_over), .count = each + (index < left_over ? 1 : 0)};
  }
};

/// For Whorl's own use: the axis along which ranks share a field of this size: the first of its longest.
constexpr int split_axis(const Extent& extent) {
  return static_cast<int>(std::ranges::max_element(extent) - extent.begin());
}

}  // namespace whorl
