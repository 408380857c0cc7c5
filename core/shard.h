// Ranges of indices, and their division among workers.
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

  /// Returns this worker's contiguous part of `total` items. Parts differ by at most one item, with the longer parts
  /// first, and may be empty.
  constexpr Range part_of(Index total) const {
    const Index each = total / count;
    const Index left_over = total % count;
    return {.first = index * each + std::min<Index>(index, left_over), .count = each + (index < left_over ? 1 : 0)};
  }
};

/// Internal. Returns the axis along which a field is split among ranks: the longest, or the first of the longest.
constexpr int split_axis(const Extent& extent) {
  return static_cast<int>(std::ranges::max_element(extent) - extent.begin());
}

}  // namespace whorl
